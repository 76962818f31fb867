# Written by config/render from the chart.
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: endpointslice-controller-dry-run
  namespace: "endpointslice-dry-run"
  labels:
    app.kubernetes.io/name: endpointslice-controller-dry-run
    app.kubernetes.io/part-of: endpointslice-controller-dry-run
spec:
  # The alerts select on the job, because kube-controller-manager exports some of the same names.
  jobLabel: app.kubernetes.io/part-of
  selector:
    matchExpressions:
      - { key: app.kubernetes.io/part-of, operator: In, values: [endpointslice-controller, endpointslice-controller-dry-run] }
  podMetricsEndpoints:
    - port: metrics
      interval: 15s
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: endpointslice-controller-dry-run
  namespace: "endpointslice-dry-run"
  labels:
    app.kubernetes.io/name: endpointslice-controller-dry-run
    app.kubernetes.io/part-of: endpointslice-controller-dry-run
spec:
  groups:
  - name: endpointslice-controller-dry-run
    rules:
    - alert: EndpointSlicesStale
      annotations:
        description: The dry run's log names them, and `endpointslice-controller plan
          -A` shows the difference.
        summary: The slices of {{ $value }} Services do not match their Pods.
      expr: endpoint_slice_controller_dry_run_differing_services{job="endpointslice-controller-dry-run"}
        > 0
      for: 5m
      labels:
        severity: warning
    - alert: EndpointSliceDryRunBlind
      annotations:
        description: Its log has the cause.
        summary: The dry run cannot list or watch, so it checks nothing.
      expr: endpoint_slice_controller_blind{job="endpointslice-controller-dry-run"}
        == 1
      for: 5m
      labels:
        severity: warning
