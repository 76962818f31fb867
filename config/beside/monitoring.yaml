# Written by config/render from the chart.
---
# The identity with which Prometheus scrapes.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: endpointslice-metrics-reader-beside
  namespace: "endpointslice-system"
  labels:
    app.kubernetes.io/name: endpointslice-controller-beside
    app.kubernetes.io/part-of: endpointslice-controller
---
apiVersion: v1
kind: Secret
metadata:
  name: endpointslice-metrics-reader-beside
  namespace: "endpointslice-system"
  labels:
    app.kubernetes.io/name: endpointslice-controller-beside
    app.kubernetes.io/part-of: endpointslice-controller
  annotations:
    kubernetes.io/service-account.name: endpointslice-metrics-reader-beside
type: kubernetes.io/service-account-token
---
# Grafana's sidecar picks this up by its label.
apiVersion: v1
kind: ConfigMap
metadata:
  name: endpointslice-controller-dashboard-beside
  namespace: "endpointslice-system"
  labels:
    app.kubernetes.io/name: endpointslice-controller-beside
    app.kubernetes.io/part-of: endpointslice-controller
    grafana_dashboard: "1"
data:
  endpointslice-controller.json: "{\"graphTooltip\":1,\"panels\":[{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${source}\"},\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"short\"},\"overrides\":[]},\"gridPos\":{\"h\":8,\"w\":12,\"x\":0,\"y\":0},\"id\":1,\"targets\":[{\"expr\":\"sum(endpoint_slice_controller_leader{job=\\\"endpointslice-controller\\\"})\",\"legendFormat\":\"leading\",\"refId\":\"A\"},{\"expr\":\"sum(endpoint_slice_controller_blind{job=\\\"endpointslice-controller\\\"})\",\"legendFormat\":\"blind\",\"refId\":\"B\"}],\"title\":\"Leaders\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${source}\"},\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"s\"},\"overrides\":[]},\"gridPos\":{\"h\":8,\"w\":12,\"x\":12,\"y\":0},\"id\":2,\"targets\":[{\"expr\":\"histogram_quantile(0.99, sum by (effect, le) (rate(endpoint_slice_controller_change_delay_seconds_bucket{job=\\\"endpointslice-controller\\\"}[$__rate_interval])))\",\"legendFormat\":\"{{effect}}\",\"refId\":\"A\"}],\"title\":\"Time from a change to its write, 99th percentile\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${source}\"},\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"ops\"},\"overrides\":[]},\"gridPos\":{\"h\":8,\"w\":12,\"x\":0,\"y\":8},\"id\":3,\"targets\":[{\"expr\":\"max by (service_namespace, service_name) (endpoint_slice_controller_service_writes_per_second{job=\\\"endpointslice-controller\\\"})\",\"legendFormat\":\"{{service_namespace}}/{{service_name}}\",\"refId\":\"A\"}],\"title\":\"Writes, by Service\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${source}\"},\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"Bps\"},\"overrides\":[]},\"gridPos\":{\"h\":8,\"w\":12,\"x\":12,\"y\":8},\"id\":4,\"targets\":[{\"expr\":\"max by (service_namespace, service_name) (endpoint_slice_controller_service_written_bytes_per_second{job=\\\"endpointslice-controller\\\"})\",\"legendFormat\":\"{{service_namespace}}/{{service_name}}\",\"refId\":\"A\"},{\"expr\":\"sum(rate(endpoint_slice_controller_written_bytes_total{job=\\\"endpointslice-controller\\\"}[$__rate_interval]))\",\"legendFormat\":\"all\",\"refId\":\"B\"}],\"title\":\"Bytes to each Node, by Service\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${source}\"},\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"s\"},\"overrides\":[]},\"gridPos\":{\"h\":8,\"w\":12,\"x\":0,\"y\":16},\"id\":5,\"targets\":[{\"expr\":\"max by (service_namespace, service_name) (endpoint_slice_controller_service_oldest_waiting_change_seconds{job=\\\"endpointslice-controller\\\"})\",\"legendFormat\":\"{{service_namespace}}/{{service_name}}\",\"refId\":\"A\"}],\"title\":\"Oldest waiting change, by Service\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${source}\"},\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"short\"},\"overrides\":[]},\"gridPos\":{\"h\":8,\"w\":12,\"x\":12,\"y\":16},\"id\":6,\"targets\":[{\"expr\":\"max by (service_namespace, service_name) (endpoint_slice_controller_service_pods_left_out{job=\\\"endpointslice-controller\\\"})\",\"legendFormat\":\"{{service_namespace}}/{{service_name}}\",\"refId\":\"A\"}],\"title\":\"Pods left out, by Service\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${source}\"},\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"ops\"},\"overrides\":[]},\"gridPos\":{\"h\":8,\"w\":12,\"x\":0,\"y\":24},\"id\":7,\"targets\":[{\"expr\":\"sum by (code) (rate(endpoint_slice_controller_api_requests_total{job=\\\"endpointslice-controller\\\", resource=\\\"endpointslices\\\", verb=~\\\"create|update|delete\\\"}[$__rate_interval]))\",\"legendFormat\":\"{{code}}\",\"refId\":\"A\"}],\"title\":\"Slice writes, by answer\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${source}\"},\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"ops\"},\"overrides\":[]},\"gridPos\":{\"h\":8,\"w\":12,\"x\":12,\"y\":24},\"id\":8,\"targets\":[{\"expr\":\"sum(rate(endpoint_slice_controller_foreign_edits_total{job=\\\"endpointslice-controller\\\"}[$__rate_interval]))\",\"legendFormat\":\"edits\",\"refId\":\"A\"}],\"title\":\"Edits by other writers\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${source}\"},\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"short\"},\"overrides\":[]},\"gridPos\":{\"h\":8,\"w\":12,\"x\":0,\"y\":32},\"id\":9,\"targets\":[{\"expr\":\"max(endpoint_slice_controller_drained_nodes{job=\\\"endpointslice-controller\\\"})\",\"legendFormat\":\"drained Nodes\",\"refId\":\"A\"},{\"expr\":\"max(endpoint_slice_controller_refused_drains{job=\\\"endpointslice-controller\\\"})\",\"legendFormat\":\"Services not drained\",\"refId\":\"B\"}],\"title\":\"Drains\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${source}\"},\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"short\"},\"overrides\":[]},\"gridPos\":{\"h\":8,\"w\":12,\"x\":12,\"y\":32},\"id\":10,\"targets\":[{\"expr\":\"max(endpoint_slice_controller_endpoints_desired{job=\\\"endpointslice-controller\\\"})\",\"legendFormat\":\"endpoints\",\"refId\":\"A\"},{\"expr\":\"max(endpoint_slice_controller_num_endpoint_slices{job=\\\"endpointslice-controller\\\"})\",\"legendFormat\":\"slices\",\"refId\":\"B\"}],\"title\":\"Published\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${source}\"},\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"short\"},\"overrides\":[]},\"gridPos\":{\"h\":8,\"w\":12,\"x\":0,\"y\":40},\"id\":11,\"targets\":[{\"expr\":\"max by (place) (endpoint_slice_controller_drain_missed_services{job=\\\"endpointslice-controller\\\"})\",\"legendFormat\":\"{{place}}\",\"refId\":\"A\"}],\"title\":\"Services that each drain misses\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${source}\"},\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"short\"},\"overrides\":[]},\"gridPos\":{\"h\":8,\"w\":12,\"x\":12,\"y\":40},\"id\":12,\"targets\":[{\"expr\":\"max by (reason) (endpoint_slice_controller_diversions{job=\\\"endpointslice-controller\\\"})\",\"legendFormat\":\"{{reason}}\",\"refId\":\"A\"}],\"title\":\"Drained, dead and leaving places\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${source}\"},\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"percentunit\"},\"overrides\":[]},\"gridPos\":{\"h\":8,\"w\":12,\"x\":0,\"y\":48},\"id\":13,\"targets\":[{\"expr\":\"max by (service_namespace, service_name) (endpoint_slice_controller_service_expected_crossing_ratio{job=\\\"endpointslice-controller\\\"})\",\"legendFormat\":\"{{service_namespace}}/{{service_name}}\",\"refId\":\"A\"}],\"title\":\"Traffic of bounded Services that is expected to cross zones\",\"type\":\"timeseries\"}],\"refresh\":\"30s\",\"schemaVersion\":39,\"templating\":{\"list\":[{\"label\":\"Prometheus\",\"name\":\"source\",\"query\":\"prometheus\",\"type\":\"datasource\"}]},\"time\":{\"from\":\"now-1h\",\"to\":\"now\"},\"title\":\"EndpointSlice controller\",\"uid\":\"endpointslice-controller\"}"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: endpointslice-metrics-reader-beside
  labels:
    app.kubernetes.io/name: endpointslice-controller-beside
    app.kubernetes.io/part-of: endpointslice-controller
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: endpointslice-metrics-reader-beside
  labels:
    app.kubernetes.io/name: endpointslice-controller-beside
    app.kubernetes.io/part-of: endpointslice-controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "endpointslice-metrics-reader-beside"
subjects:
  - kind: ServiceAccount
    name: endpointslice-metrics-reader-beside
    namespace: "endpointslice-system"
---
# The controller asks the API server who a caller is, and whether they may read the metrics.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: endpointslice-controller-auth-delegator-beside
  labels:
    app.kubernetes.io/name: endpointslice-controller-beside
    app.kubernetes.io/part-of: endpointslice-controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "system:auth-delegator"
subjects:
  - kind: ServiceAccount
    name: endpointslice-controller-beside
    namespace: "endpointslice-system"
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
    matchLabels:
      app.kubernetes.io/name: endpointslice-controller-beside
  podMetricsEndpoints:
    # Only the authenticated port names Services.
    - scheme: https
      interval: 15s
      tlsConfig:
        # The certificate is made at start-up. The token is good for nothing but reading metrics.
        insecureSkipVerify: true
      authorization:
        credentials: { name: endpointslice-metrics-reader-beside, key: token }
      port: https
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
          raise --kube-api-qps above 160.
        summary: A change to {{ $labels.service_namespace }}/{{ $labels.service_name
          }} has waited {{ $value | humanizeDuration }} for its write.
      expr: endpoint_slice_controller_service_oldest_waiting_change_seconds{job="endpointslice-controller"}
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
        description: '`endpointslice-controller explain {{ $labels.service_name }} -n
          {{ $labels.service_namespace }}` names the fault.'
        summary: '{{ $labels.service_namespace }}/{{ $labels.service_name }} gets no
          new Pods, because its selector annotation is faulty.'
      expr: endpoint_slice_controller_service_problem{job="endpointslice-controller",
        problem="InvalidSelector"} > 0
      for: 2m
      labels:
        severity: warning
    - alert: EndpointSliceControllerSelectorLost
      annotations:
        description: Put a selector back, in the annotation endpointslice-controller/selector
          or in spec.selector.
        summary: '{{ $labels.service_namespace }}/{{ $labels.service_name }} gets no
          new Pods, because it has lost its selector annotation.'
      expr: endpoint_slice_controller_service_problem{job="endpointslice-controller",
        problem="AnnotationLost"} > 0
      for: 2m
      labels:
        severity: warning
    - alert: EndpointSliceControllerAnnotationOverruled
      annotations:
        description: Remove one of them. If the Service is kept in Git, do it there.
        summary: '{{ $labels.service_namespace }}/{{ $labels.service_name }} has spec.selector,
          which overrules its selector annotation.'
      expr: endpoint_slice_controller_service_problem{job="endpointslice-controller",
        problem="AnnotationOverruled"} > 0
      for: 10m
      labels:
        severity: warning
    - alert: EndpointSliceControllerNoReadyEndpoint
      annotations:
        description: '`endpointslice-controller explain {{ $labels.service_name }} -n
          {{ $labels.service_namespace }}` says why.'
        summary: '{{ $labels.service_namespace }}/{{ $labels.service_name }} has Pods,
          and no ready endpoint.'
      expr: endpoint_slice_controller_service_problem{job="endpointslice-controller",
        problem="NoReadyEndpoint"} > 0
      for: 5m
      labels:
        severity: warning
    - alert: EndpointSliceControllerDrainRefused
      annotations:
        description: Run more of its Pods elsewhere, or drain with --force.
        summary: '{{ $labels.service_namespace }}/{{ $labels.service_name }} still sends
          traffic to a drained place, because too few of its Pods would remain.'
      expr: endpoint_slice_controller_service_problem{job="endpointslice-controller",
        problem="DrainRefused"} > 0
      for: 1m
      labels:
        severity: warning
    - alert: EndpointSliceControllerSlowWithdrawals
      annotations:
        description: The dashboard names the Services that write the most. If none of
          them flaps, raise --kube-api-qps.
        summary: Pods that should get no more traffic stay published for {{ $value |
          humanizeDuration }}.
      expr: |-
        histogram_quantile(0.99, sum by (le) (rate(endpoint_slice_controller_change_delay_seconds_bucket{
          job="endpointslice-controller", effect="withdraws"
        }[5m]))) > 2.5
      for: 10m
      labels:
        severity: warning
    - alert: EndpointSliceControllerPodsLeftOut
      annotations:
        description: '`endpointslice-controller explain {{ $labels.service_name }} -n
          {{ $labels.service_namespace }}` says why.'
        summary: '{{ $value }} Pods of {{ $labels.service_namespace }}/{{ $labels.service_name
          }} cannot be published.'
      expr: endpoint_slice_controller_service_pods_left_out{job="endpointslice-controller"}
        > 0
      for: 10m
      labels:
        severity: warning
    - alert: EndpointSliceControllerDrainLeftOn
      annotations:
        description: '`endpointslice-controller drained` lists them. End the drain once
          the trouble is over.'
        summary: '{{ $value }} Nodes have been drained for hours.'
      expr: max(endpoint_slice_controller_drained_nodes{job="endpointslice-controller"})
        > 0
      for: 4h
      labels:
        severity: warning
    - alert: EndpointSliceControllerDrainsUnreadable
      annotations:
        description: The controller's log names the entry, or the permission that it
          lacks.
        summary: The list of drains cannot be read in full, so no drain of it ends.
      expr: max(endpoint_slice_controller_drains_unreadable{job="endpointslice-controller"})
        > 0
      for: 2m
      labels:
        severity: warning
    - alert: EndpointSliceControllerFewNodesAnswer
      annotations:
        description: Let the controller's Pods reach --node-probe-port on each Node's
          internal address.
        summary: '{{ $value }} Nodes have never answered a probe of {{ $labels.pod }},
          so it would not notice their death.'
      expr: |-
        endpoint_slice_controller_probed_nodes{job="endpointslice-controller", answered="false"}
        > ignoring (answered) 0.25 * endpoint_slice_controller_probed_nodes{job="endpointslice-controller", answered="true"}
      for: 15m
      labels:
        severity: warning
    - alert: EndpointSliceControllerNotSteered
      annotations:
        description: Its event NotSteered has the cause.
        summary: A drain, a dead Node or a bound does not reach {{ $labels.service_namespace
          }}/{{ $labels.service_name }}.
      expr: endpoint_slice_controller_service_problem{job="endpointslice-controller",
        problem="NotSteered"} > 0
      for: 2m
      labels:
        severity: warning
