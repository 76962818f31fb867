apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: endpointslice-controller
spec:
  groups:
    - name: endpointslice-controller-dry-run
      rules:
        - alert: EndpointSlicesStale
          expr: endpoint_slice_controller_service_differing{job="endpointslice-controller-dry-run"} > 0
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: "The slices of {{ $labels.service_namespace }}/{{ $labels.service_name }} do not match its Pods."
            description: "`endpointslice-controller plan -A` shows the difference."
        - alert: EndpointSliceDryRunBlind
          expr: endpoint_slice_controller_blind{job="endpointslice-controller-dry-run"} == 1
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: The dry run cannot list or watch, so it checks nothing.
            description: Its log has the cause.
