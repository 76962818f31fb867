# For use as a subchart.
enabled: true

# beside:  serves annotated Services only, and so changes nothing until a Service is annotated.
# replace: serves all Services from the control-plane nodes. Install it into kube-system.
# dry-run: writes nothing, and reports the Services whose slices differ from what it would write.
mode: beside

image:
  # Where you pushed the image.
  repository: endpointslice-controller
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: ""
  # Names of Secrets.
  pullSecrets: []

# For beside. A dry run has one replica, and replace has one on each control-plane node.
replicas: 2

# For replace: the API server of the Pod's own node.
apiServer: https://127.0.0.1:6443

# The requests cover 10,000 Pods at ten changes a second; the limit is seven times the peak with 100,000 Pods.
resources:
  requests:
    cpu: 10m
    memory: 32Mi
  limits:
    memory: 512Mi

# The default is system-cluster-critical for replace, and none for the others.
priorityClassName: ""

# These three are added to what the mode needs.
tolerations: []
nodeSelector: {}
extraArgs: []

selectorPolicy:
  # An admission policy that keeps a patch of part of spec.selector from widening an adopted Service.
  enabled: true

monitoring:
  # A PodMonitor and alerts for the Prometheus Operator, and a dashboard for Grafana.
  enabled: false
  # Labels by which your Prometheus selects the first two.
  labels: {}
  # A Secret with tls.crt, tls.key and ca.crt for the name endpointslice-controller. Without one the
  # certificate is self-signed, and Prometheus does not verify it.
  tlsSecret: ""
