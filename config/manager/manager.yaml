apiVersion: apps/v1
kind: Deployment
metadata:
  name: endpointslice-controller
  labels:
    app.kubernetes.io/name: endpointslice-controller
spec:
  replicas: 2
  # A node has room for one replica, so on a single control-plane node the only running Pod must go
  # before its successor can start. Any lower maxUnavailable would wait there for ever.
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 0
      maxUnavailable: 100%
  selector:
    matchLabels:
      app.kubernetes.io/name: endpointslice-controller
  template:
    metadata:
      labels:
        app.kubernetes.io/name: endpointslice-controller
    spec:
      serviceAccountName: endpointslice-controller
      priorityClassName: system-cluster-critical
      # The Pod network and cluster DNS may themselves be waiting for slices.
      hostNetwork: true
      dnsPolicy: Default
      enableServiceLinks: false
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              # The value is "" on kubeadm and "true" on RKE2.
              - matchExpressions:
                  - key: node-role.kubernetes.io/control-plane
                    operator: Exists
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: endpointslice-controller
      tolerations:
        - { key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule }
        - { key: node-role.kubernetes.io/etcd, operator: Exists, effect: NoExecute }
        - { key: CriticalAddonsOnly, operator: Exists }
        # A new node carries these until its network and cloud add-ons run, and those may need a Service.
        - { key: node.kubernetes.io/not-ready, operator: Exists }
        - { key: node.kubernetes.io/network-unavailable, operator: Exists, effect: NoSchedule }
        - { key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists, effect: NoSchedule }
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: manager
          image: endpointslice-controller
          args:
            # This node's own API server, since no cluster IP may work yet.
            - --master=https://$(HOST_IP):6443
            - --tls-server-name=kubernetes.default.svc
          env:
            - name: HOST_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.hostIP
          ports:
            - name: metrics
              containerPort: 10270
          livenessProbe:
            httpGet: { host: 127.0.0.1, port: metrics, path: /healthz }
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { host: 127.0.0.1, port: metrics, path: /readyz }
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
