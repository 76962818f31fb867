apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: endpointslice-controller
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
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [get, list, watch, create, update, delete]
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
