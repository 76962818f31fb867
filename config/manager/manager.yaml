apiVersion: apps/v1
kind: Deployment
metadata:
  name: endpointslice-controller
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    spec:
      serviceAccountName: endpointslice-controller
      # It reaches the API server through default/kubernetes, whose slices the API server writes itself. Cluster DNS
      # may be a Service that it serves.
      dnsPolicy: Default
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {}
          matchLabelKeys: [pod-template-hash]
      securityContext:
        # The image names its user. OpenShift picks another, and refuses a Pod that asks for one.
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: manager
          image: endpointslice-controller
          ports:
            - name: metrics
              containerPort: 10270
          livenessProbe:
            httpGet: { port: metrics, path: /healthz }
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { port: metrics, path: /readyz }
            periodSeconds: 2
            timeoutSeconds: 5
          # From docs/performance.md. The requests cover 10,000 Pods at ten changes a second; the limit is seven
          # times the peak with 100,000 Pods.
          resources:
            requests:
              cpu: 10m
              memory: 32Mi
            limits:
              memory: 512Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
