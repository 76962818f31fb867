apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: endpointslice-controller
spec:
  # The alerts select on the job, because kube-controller-manager exports some of the same names.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/name: endpointslice-controller
  podMetricsEndpoints:
    - port: metrics
      interval: 15s
