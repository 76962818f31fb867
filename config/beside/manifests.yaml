# Written by config/render from the chart.
---
# GKE allows the system classes only in kube-system. This is the highest value that another class may have.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: endpointslice-controller-beside
  labels:
    app.kubernetes.io/name: endpointslice-controller-beside
    app.kubernetes.io/part-of: endpointslice-controller
value: 1000000000
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: endpointslice-controller-beside
  namespace: "endpointslice-system"
  labels:
    app.kubernetes.io/name: endpointslice-controller-beside
    app.kubernetes.io/part-of: endpointslice-controller
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: endpointslice-controller-beside
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: endpointslice-controller-beside
  namespace: "endpointslice-system"
  labels:
    app.kubernetes.io/name: endpointslice-controller-beside
    app.kubernetes.io/part-of: endpointslice-controller
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: endpointslice-controller-beside
  labels:
    app.kubernetes.io/name: endpointslice-controller-beside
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
  name: endpointslice-controller-beside
  labels:
    app.kubernetes.io/name: endpointslice-controller-beside
    app.kubernetes.io/part-of: endpointslice-controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "endpointslice-controller-beside"
subjects:
  - kind: ServiceAccount
    name: endpointslice-controller-beside
    namespace: "endpointslice-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: endpointslice-controller-leader-election-beside
  namespace: "endpointslice-system"
  labels:
    app.kubernetes.io/name: endpointslice-controller-beside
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
  name: endpointslice-controller-leader-election-beside
  namespace: "endpointslice-system"
  labels:
    app.kubernetes.io/name: endpointslice-controller-beside
    app.kubernetes.io/part-of: endpointslice-controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "endpointslice-controller-leader-election-beside"
subjects:
  - kind: ServiceAccount
    name: endpointslice-controller-beside
    namespace: "endpointslice-system"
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
            - --services=annotated
            - --leader-elect-resource-namespace=endpointslice-system
            - --metrics-bind-address=:10270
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
---
# Only ServiceAccounts of kube-system get a good API priority by default.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: endpointslice-controller-lease-beside
  labels:
    app.kubernetes.io/name: endpointslice-controller-beside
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
            namespace: "endpointslice-system"
            name: endpointslice-controller-beside
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, create, update]
          namespaces: ["*"]
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: endpointslice-controller-beside
  labels:
    app.kubernetes.io/name: endpointslice-controller-beside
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
            namespace: "endpointslice-system"
            name: endpointslice-controller-beside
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
  name: endpointslice-controller-selector-beside
  labels:
    app.kubernetes.io/name: endpointslice-controller-beside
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
  name: endpointslice-controller-selector-beside
  labels:
    app.kubernetes.io/name: endpointslice-controller-beside
    app.kubernetes.io/part-of: endpointslice-controller
spec:
  policyName: endpointslice-controller-selector-beside
  validationActions: [Deny]
