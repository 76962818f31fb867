# One replica on each control-plane node, however many there are. A drain leaves it running.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: endpointslice-controller
spec:
  # A node's old Pod goes only once its new one is ready. The two share the host's network meanwhile, so they
  # declare no port, and each is probed through a socket of its own.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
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
      tolerations:
        - { key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule }
        - { key: node-role.kubernetes.io/etcd, operator: Exists, effect: NoExecute }
        - { key: CriticalAddonsOnly, operator: Exists }
        # A new node carries these until its network and cloud add-ons run, and those may need a Service.
        - { key: node.kubernetes.io/not-ready, operator: Exists }
        - { key: node.kubernetes.io/network-unavailable, operator: Exists, effect: NoSchedule }
        - { key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists, effect: NoSchedule }
      securityContext:
        # The image names its user. OpenShift picks another, and refuses a Pod that asks for one.
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: manager
          image: endpointslice-controller
          args:
            # This node's own API server, since no cluster IP may work yet, and the node may have no address.
            - --master=https://127.0.0.1:6443
            - --tls-server-name=kubernetes.default.svc
            - --metrics-bind-address=0
            - --probe-socket=/run/probes/socket
          livenessProbe:
            exec:
              command: [/endpointslice-controller, probe, --probe-socket=/run/probes/socket, /healthz]
            periodSeconds: 30
            timeoutSeconds: 10
          readinessProbe:
            exec:
              command: [/endpointslice-controller, probe, --probe-socket=/run/probes/socket, /readyz]
            periodSeconds: 10
            timeoutSeconds: 10
          volumeMounts:
            - name: probes
              mountPath: /run/probes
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
      volumes:
        - name: probes
          emptyDir: {}
