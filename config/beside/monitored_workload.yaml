# Written by config/render from the chart.
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: endpointslice-controller-beside
  namespace: "endpointslice-system"
  labels:
    app.kubernetes.io/name: endpointslice-controller-beside
    app.kubernetes.io/part-of: endpointslice-controller
spec:
  replicas: 2
  # An old Pod goes only once its successor is ready.
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: endpointslice-controller-beside
  template:
    metadata:
      labels:
        app.kubernetes.io/name: endpointslice-controller-beside
        app.kubernetes.io/part-of: endpointslice-controller
    spec:
      serviceAccountName: endpointslice-controller-beside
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
      priorityClassName: "endpointslice-controller-beside"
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
                  app.kubernetes.io/name: endpointslice-controller-beside
              topologyKey: kubernetes.io/hostname
            weight: 100        
      containers:
        - name: manager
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
            - --services=annotated
            - --leader-elect-resource-namespace=endpointslice-system
            - --metrics-bind-address=:10270
            - --secure-port=10272
          ports:
            - name: metrics
              containerPort: 10270
            - name: https
              containerPort: 10272
          livenessProbe:
            httpGet: { port: metrics, path: /healthz }
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { port: metrics, path: /readyz }
            periodSeconds: 2
            timeoutSeconds: 5
