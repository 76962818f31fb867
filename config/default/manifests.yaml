# Written by config/render from the chart.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: endpointslice-controller-replace
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: endpointslice-controller-replace
    app.kubernetes.io/part-of: endpointslice-controller
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: endpointslice-controller-replace
  labels:
    app.kubernetes.io/name: endpointslice-controller-replace
    app.kubernetes.io/part-of: endpointslice-controller
rules:
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch]
  # OwnerReferencesPermissionEnforcement asks for this before it allows blockOwnerDeletion.
  - apiGroups: [""]
    resources: [services/finalizers]
    verbs: [update]
  # It patches to steer, and to restore slices once steering is off.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [get, list, watch, create, update, patch, delete]
  # For annotated Services, whose Endpoints objects kube-controller-manager does not keep.
  - apiGroups: [""]
    resources: [endpoints]
    verbs: [get, list, watch, create, update, delete]
  # OpenShift asks for these before it allows addresses of the Pod network.
  - apiGroups: [""]
    resources: [endpoints/restricted]
    verbs: [create]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices/restricted]
    verbs: [create]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: endpointslice-controller-replace
  labels:
    app.kubernetes.io/name: endpointslice-controller-replace
    app.kubernetes.io/part-of: endpointslice-controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "endpointslice-controller-replace"
subjects:
  - kind: ServiceAccount
    name: endpointslice-controller-replace
    namespace: "kube-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: endpointslice-controller-leader-election-replace
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: endpointslice-controller-replace
    app.kubernetes.io/part-of: endpointslice-controller
rules:
  # RBAC cannot limit a create to one name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [endpointslice-controller]
    verbs: [get, list, watch, update]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [endpointslice-controller-drains]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: endpointslice-controller-leader-election-replace
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: endpointslice-controller-replace
    app.kubernetes.io/part-of: endpointslice-controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "endpointslice-controller-leader-election-replace"
subjects:
  - kind: ServiceAccount
    name: endpointslice-controller-replace
    namespace: "kube-system"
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
            # This node's own API server, since no cluster IP may work yet, and the node may have no address.
            - "--master=https://127.0.0.1:6443"
            - --tls-server-name=kubernetes.default.svc
            # In a rollout two Pods share the host's network, so each is probed through a socket of its own.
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
---
# Only ServiceAccounts of kube-system get a good API priority by default.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: endpointslice-controller-lease-replace
  labels:
    app.kubernetes.io/name: endpointslice-controller-replace
    app.kubernetes.io/part-of: endpointslice-controller
spec:
  # Just ahead of system-leader-election.
  matchingPrecedence: 90
  priorityLevelConfiguration:
    name: leader-election
  distinguisherMethod:
    type: ByUser
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount:
            namespace: "kube-system"
            name: endpointslice-controller-replace
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, create, update]
          namespaces: ["*"]
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: endpointslice-controller-replace
  labels:
    app.kubernetes.io/name: endpointslice-controller-replace
    app.kubernetes.io/part-of: endpointslice-controller
spec:
  # Just ahead of kube-system-service-accounts, whose priority upstream's controller has.
  matchingPrecedence: 890
  priorityLevelConfiguration:
    name: workload-high
  distinguisherMethod:
    type: ByNamespace
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount:
            namespace: "kube-system"
            name: endpointslice-controller-replace
      resourceRules:
        - apiGroups: ["*"]
          resources: ["*"]
          verbs: ["*"]
          namespaces: ["*"]
          clusterScope: true
---
# A patch of one key of spec.selector would become an adopted Service's whole selector.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: endpointslice-controller-selector-replace
  labels:
    app.kubernetes.io/name: endpointslice-controller-replace
    app.kubernetes.io/part-of: endpointslice-controller
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - { apiGroups: [""], apiVersions: [v1], resources: [services], operations: [UPDATE] }
  matchConditions:
    - name: the-annotation-stays
      expression: >-
        [object, oldObject].all(service, has(service.metadata.annotations) &&
        'endpointslice-controller/selector' in service.metadata.annotations)
    - name: a-selector-is-added
      expression: >-
        has(object.spec.selector) && size(object.spec.selector) > 0 &&
        !(has(oldObject.spec.selector) && size(oldObject.spec.selector) > 0)
  variables:
    # The terms that require their key: `key`, `key=value`, `key in (a,b)` and `key>1`.
    - name: missing
      expression: >-
        object.metadata.annotations['endpointslice-controller/selector'].findAll('[^,(]+([(][^)]*[)])?')
        .filter(term, term.matches('(?s)^[[:space:]]*[A-Za-z0-9./_-]+([[:space:]]*[=<>].*|[[:space:]]+in[[:space:]]*[(].*)?[[:space:]]*$'))
        .map(term, term.find('[A-Za-z0-9./_-]+')).filter(key, !(key in object.spec.selector))
  validations:
    - expression: size(variables.missing) == 0
      message: spec.selector must have every key that the annotation endpointslice-controller/selector requires
      messageExpression: >-
        'this Service keeps its selector in the annotation endpointslice-controller/selector, which spec.selector would
        overrule. Without the key ' + variables.missing[0] + ' it may then select the Pods of other applications.
        Edit the annotation instead, or give spec.selector every key, or run: endpointslice-controller release ' +
        object.metadata.name
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: endpointslice-controller-selector-replace
  labels:
    app.kubernetes.io/name: endpointslice-controller-replace
    app.kubernetes.io/part-of: endpointslice-controller
spec:
  policyName: endpointslice-controller-selector-replace
  validationActions: [Deny]
