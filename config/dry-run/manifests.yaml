# Written by config/render from the chart.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: endpointslice-controller-dry-run
  namespace: "endpointslice-dry-run"
  labels:
    app.kubernetes.io/name: endpointslice-controller-dry-run
    app.kubernetes.io/part-of: endpointslice-controller-dry-run
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: endpointslice-controller-dry-run
  labels:
    app.kubernetes.io/name: endpointslice-controller-dry-run
    app.kubernetes.io/part-of: endpointslice-controller-dry-run
rules:
  - apiGroups: [""]
    resources: [nodes, pods, services]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [endpoints]
    verbs: [get]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: endpointslice-controller-dry-run
  labels:
    app.kubernetes.io/name: endpointslice-controller-dry-run
    app.kubernetes.io/part-of: endpointslice-controller-dry-run
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "endpointslice-controller-dry-run"
subjects:
  - kind: ServiceAccount
    name: endpointslice-controller-dry-run
    namespace: "endpointslice-dry-run"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: endpointslice-controller-dry-run
  namespace: "endpointslice-dry-run"
  labels:
    app.kubernetes.io/name: endpointslice-controller-dry-run
    app.kubernetes.io/part-of: endpointslice-controller-dry-run
spec:
  replicas: 1
  # An old Pod goes only once its successor is ready.
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: endpointslice-controller-dry-run
  template:
    metadata:
      labels:
        app.kubernetes.io/name: endpointslice-controller-dry-run
        app.kubernetes.io/part-of: endpointslice-controller-dry-run
    spec:
      serviceAccountName: endpointslice-controller-dry-run
      # Cluster DNS may be a Service that it serves.
      dnsPolicy: Default
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        # The image names its user. OpenShift picks another, and refuses a Pod that asks for one.
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      # A wish and no rule, so that a cluster with one zone, or with none, still runs every replica.
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {}
          matchLabelKeys: [pod-template-hash]
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - podAffinityTerm:
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: endpointslice-controller-dry-run
              topologyKey: kubernetes.io/hostname
            weight: 100        
      containers:
        - name: manager
          image: "endpointslice-controller:0.1.0"
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 10m
              memory: 32Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          args:
            - --dry-run
            - --metrics-bind-address=:10271
          ports:
            - name: metrics
              containerPort: 10271
          livenessProbe:
            httpGet: { port: metrics, path: /healthz }
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { port: metrics, path: /readyz }
            periodSeconds: 2
            timeoutSeconds: 5
