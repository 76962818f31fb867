# Written by config/render from the chart.
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: endpointslice-controller-beside
  namespace: "endpointslice-system"
  labels:
    app.kubernetes.io/name: endpointslice-controller-beside
    app.kubernetes.io/part-of: endpointslice-controller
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
  name: endpointslice-controller-beside
  namespace: "endpointslice-system"
  labels:
    app.kubernetes.io/name: endpointslice-controller-beside
    app.kubernetes.io/part-of: endpointslice-controller
spec:
  groups:
  - name: endpointslice-controller
    rules:
    - alert: EndpointSliceControllerNoLeader
      annotations:
        description: Check that the Pods run, and read their logs for the API server
          or the Lease.
        summary: No replica is leading, so EndpointSlices do not follow their Pods.
      expr: absent(endpoint_slice_controller_leader{job="endpointslice-controller"}
        == 1)
      for: 1m
      labels:
        severity: critical
    - alert: EndpointSliceControllerBlind
      annotations:
        description: A leader in this state misses changes, and a standby will not take
          over. Its log has the cause.
        summary: '{{ $labels.pod }} runs, but cannot list or watch.'
      expr: endpoint_slice_controller_blind{job="endpointslice-controller"} == 1
      for: 2m
      labels:
        severity: warning
    - alert: EndpointSliceControllerChangesWaiting
      annotations:
        description: Look for FailedToUpdateEndpointSlices events. If there are none,
          raise --kube-api-qps above 100.
        summary: A change has waited {{ $value | humanizeDuration }} for its write.
      expr: endpoint_slice_controller_oldest_waiting_change_seconds{job="endpointslice-controller"}
        > 60
      for: 2m
      labels:
        severity: warning
    - alert: EndpointSliceControllerWritesFailing
      annotations:
        description: FailedToUpdateEndpointSlices events name the Services and the cause.
        summary: Slice writes keep failing with {{ $labels.code }}.
      expr: |-
        sum by (code) (rate(endpoint_slice_controller_api_requests_total{
          job="endpointslice-controller", resource="endpointslices",
          verb=~"create|update|delete", code!~"2..|404|409"
        }[5m])) > 0
      for: 10m
      labels:
        severity: warning
    - alert: EndpointSliceControllerOtherWriter
      annotations:
        description: In the mode replace, append -endpointslice to --controllers of
          every kube-controller-manager. In the mode beside, leave that on, and look
          for the writer in the slices' managedFields.
        summary: Another writer keeps changing the controller's slices.
      expr: increase(endpoint_slice_controller_foreign_edits_total{job="endpointslice-controller"}[5m])
        > 5
      for: 15m
      labels:
        severity: warning
    - alert: EndpointSliceControllerInvalidSelector
      annotations:
        description: '`endpointslice-controller adopted -A` names them and the fault,
          and so do InvalidSelector events.'
        summary: The slices of {{ $value }} Services do not follow their Pods, because
          of a faulty selector annotation.
      expr: max(endpoint_slice_controller_invalid_selectors{job="endpointslice-controller"})
        > 0
      for: 2m
      labels:
        severity: warning
