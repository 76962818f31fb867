{{- if dig "enabled" true .Values.AsMap }}
{{- if ne .Values.mode "dry-run" }}
# Only ServiceAccounts of kube-system get a good API priority by default.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
{{ include "endpointslice-controller.metadata" (dict "root" . "name" "endpointslice-controller-lease" "cluster" true) }}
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
            namespace: {{ .Release.Namespace | quote }}
            name: {{ include "endpointslice-controller.name" . }}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, create, update]
          namespaces: ["*"]
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
{{ include "endpointslice-controller.metadata" (dict "root" . "name" "endpointslice-controller" "cluster" true) }}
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
            namespace: {{ .Release.Namespace | quote }}
            name: {{ include "endpointslice-controller.name" . }}
      resourceRules:
        - apiGroups: ["*"]
          resources: ["*"]
          verbs: ["*"]
          namespaces: ["*"]
          clusterScope: true
{{- end }}
{{- end }}
