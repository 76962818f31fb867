apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: endpointslice-controller-leader-election
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: endpointslice-controller-leader-election
subjects:
  - kind: ServiceAccount
    name: endpointslice-controller
