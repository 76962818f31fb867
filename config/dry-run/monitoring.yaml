# Written by config/render from the chart.
---
# The identity with which Prometheus scrapes.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: endpointslice-metrics-reader-dry-run
  namespace: "endpointslice-dry-run"
  labels:
    app.kubernetes.io/name: endpointslice-controller-dry-run
    app.kubernetes.io/part-of: endpointslice-controller-dry-run
---
apiVersion: v1
kind: Secret
metadata:
  name: endpointslice-metrics-reader-dry-run
  namespace: "endpointslice-dry-run"
  labels:
    app.kubernetes.io/name: endpointslice-controller-dry-run
    app.kubernetes.io/part-of: endpointslice-controller-dry-run
  annotations:
    kubernetes.io/service-account.name: endpointslice-metrics-reader-dry-run
type: kubernetes.io/service-account-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: endpointslice-metrics-reader-dry-run
  labels:
    app.kubernetes.io/name: endpointslice-controller-dry-run
    app.kubernetes.io/part-of: endpointslice-controller-dry-run
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: endpointslice-metrics-reader-dry-run
  labels:
    app.kubernetes.io/name: endpointslice-controller-dry-run
    app.kubernetes.io/part-of: endpointslice-controller-dry-run
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "endpointslice-metrics-reader-dry-run"
subjects:
  - kind: ServiceAccount
    name: endpointslice-metrics-reader-dry-run
    namespace: "endpointslice-dry-run"
---
# The controller asks the API server who a caller is, and whether they may read the metrics.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: endpointslice-controller-auth-delegator-dry-run
  labels:
    app.kubernetes.io/name: endpointslice-controller-dry-run
    app.kubernetes.io/part-of: endpointslice-controller-dry-run
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "system:auth-delegator"
subjects:
  - kind: ServiceAccount
    name: endpointslice-controller-dry-run
    namespace: "endpointslice-dry-run"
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
    matchLabels:
      app.kubernetes.io/name: endpointslice-controller-dry-run
  podMetricsEndpoints:
    # Only the authenticated port names Services.
    - scheme: https
      interval: 15s
      tlsConfig:
        # The certificate is made at start-up. The token is good for nothing but reading metrics.
        insecureSkipVerify: true
      authorization:
        credentials: { name: endpointslice-metrics-reader-dry-run, key: token }
      port: https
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
        description: '`endpointslice-controller plan -A` shows the difference.'
        summary: The slices of {{ $labels.service_namespace }}/{{ $labels.service_name
          }} do not match its Pods.
      expr: endpoint_slice_controller_service_differing{job="endpointslice-controller-dry-run"}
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
