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
  # Such as sha256:0123..., which wins over the tag.
  digest: ""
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

# The default is system-cluster-critical for replace, a class of the chart's own for beside, and none for a dry run.
priorityClassName: ""

# The namespaces whose Pods a Service of another namespace may name as its clients.
clientNamespaces: []

steering:
  # For beside: drains, dead Nodes and bounds reach the Services of kube-controller-manager too. It needs Kubernetes 1.36,
  # or 1.34 with the feature gate MutatingAdmissionPolicy.
  enabled: false
  # Whether that takes in the namespace kube-system.
  kubeSystem: false

# Such as 1s: how often each replica opens a connection to each Node, to notice its death within seconds.
nodeProbePeriod: ""

# The default spreads the replicas over zones.
topologySpreadConstraints: []

# These are added to what the mode needs.
affinity: {}
podLabels: {}
podAnnotations: {}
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
