# Written by config/render from the chart.
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: endpointslice-controller-replace
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: endpointslice-controller-replace
    app.kubernetes.io/part-of: endpointslice-controller
spec:
  # An old Pod goes only once its successor is ready.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: endpointslice-controller-replace
  template:
    metadata:
      labels:
        app.kubernetes.io/name: endpointslice-controller-replace
        app.kubernetes.io/part-of: endpointslice-controller
    spec:
      serviceAccountName: endpointslice-controller-replace
      # Cluster DNS may be a Service that it serves.
      dnsPolicy: Default
      enableServiceLinks: false
      securityContext:
        # The image names its user. OpenShift picks another, and refuses a Pod that asks for one.
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      priorityClassName: "system-cluster-critical"
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: node-role.kubernetes.io/control-plane
                operator: Exists
      # The Pod network may itself be waiting for slices.
      hostNetwork: true
      tolerations:
        - { key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule }
        - { key: node-role.kubernetes.io/etcd, operator: Exists, effect: NoExecute }
        - { key: CriticalAddonsOnly, operator: Exists }
        # A new node carries these until its network and cloud add-ons run, and those may need a Service.
        - { key: node.kubernetes.io/not-ready, operator: Exists }
        - { key: node.kubernetes.io/network-unavailable, operator: Exists, effect: NoSchedule }
        - { key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists, effect: NoSchedule }        
      volumes:
        - name: probes
          emptyDir: {}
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
            # This node's own API server, since no cluster IP may work yet, and the node may have no address.
            - "--master=https://127.0.0.1:6443"
            - --tls-server-name=kubernetes.default.svc
            # In a rollout two Pods share the host's network, so each is probed through a socket of its own.
            - --metrics-bind-address=0
            - --probe-socket=/run/probes/socket
            - --secure-port=10272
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
