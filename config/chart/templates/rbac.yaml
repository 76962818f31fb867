{{- if dig "enabled" true .Values.AsMap }}
apiVersion: v1
kind: ServiceAccount
{{ include "endpointslice-controller.metadata" (dict "root" . "name" "endpointslice-controller") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "endpointslice-controller.metadata" (dict "root" . "name" "endpointslice-controller" "cluster" true) }}
rules:
{{- if eq .Values.mode "dry-run" }}
  - apiGroups: [""]
    resources: [nodes, pods, services]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [endpoints]
    verbs: [get]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
{{- else }}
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
  {{- if .Values.nodeProbePeriod }}
  # Those of Nodes that do not answer.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "endpointslice-controller.metadata" (dict "root" . "name" "endpointslice-controller-leader-election") }}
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
{{ include "endpointslice-controller.binding" (dict "root" . "kind" "Role" "name" "endpointslice-controller-leader-election") }}
{{- end }}
---
{{ include "endpointslice-controller.binding" (dict "root" . "kind" "ClusterRole" "name" "endpointslice-controller") }}
{{- end }}
