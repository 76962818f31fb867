# Written by config/render from the chart.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: endpointslice-controller
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: endpointslice-controller
    app.kubernetes.io/part-of: endpointslice-controller
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: endpointslice-controller
  labels:
    app.kubernetes.io/name: endpointslice-controller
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
  name: endpointslice-controller
  labels:
    app.kubernetes.io/name: endpointslice-controller
    app.kubernetes.io/part-of: endpointslice-controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "endpointslice-controller"
subjects:
  - kind: ServiceAccount
    name: endpointslice-controller
    namespace: "kube-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: endpointslice-controller-leader-election
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: endpointslice-controller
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
  name: endpointslice-controller-leader-election
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: endpointslice-controller
    app.kubernetes.io/part-of: endpointslice-controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "endpointslice-controller-leader-election"
subjects:
  - kind: ServiceAccount
    name: endpointslice-controller
    namespace: "kube-system"
---
# Only ServiceAccounts of kube-system get a good API priority by default.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: endpointslice-controller-lease
  labels:
    app.kubernetes.io/name: endpointslice-controller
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
            name: endpointslice-controller
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, create, update]
          namespaces: ["*"]
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: endpointslice-controller
  labels:
    app.kubernetes.io/name: endpointslice-controller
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
            name: endpointslice-controller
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
  name: endpointslice-controller-selector
  labels:
    app.kubernetes.io/name: endpointslice-controller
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
  name: endpointslice-controller-selector
  labels:
    app.kubernetes.io/name: endpointslice-controller
    app.kubernetes.io/part-of: endpointslice-controller
spec:
  policyName: endpointslice-controller-selector
  validationActions: [Deny]
