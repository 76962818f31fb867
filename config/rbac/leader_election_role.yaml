apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: endpointslice-controller-leader-election
rules:
  # RBAC cannot limit a create to one name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [endpointslice-controller]
    verbs: [get, list, watch, update]
