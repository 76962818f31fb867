{{- if dig "enabled" true .Values.AsMap }}
{{- if ne .Values.mode "dry-run" }}
{{- $short := "endpointslice-uninstall" }}
{{- $name := printf "%s-%s" $short .Values.mode }}
{{- $hook := dict "helm.sh/hook" "pre-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded,hook-failed" }}
# Releases the adopted Services and restores the steered slices before the controller goes. These objects exist only meanwhile.
apiVersion: v1
kind: ServiceAccount
{{ include "endpointslice-controller.metadata" (dict "root" . "name" $short "annotations" $hook) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "endpointslice-controller.metadata" (dict "root" . "name" $short "cluster" true "annotations" $hook) }}
rules:
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, patch]
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [list]
  - apiGroups: [""]
    resources: [endpoints]
    verbs: [get]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list]
  {{- if dig "steering" "enabled" false .Values.AsMap }}
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [patch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingadmissionpolicybindings]
    resourceNames: [endpointslice-controller-steering-beside]
    verbs: [delete]
  {{- end }}
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings]
    resourceNames: [{{ $name }}]
    verbs: [delete]
---
{{ include "endpointslice-controller.binding" (dict "root" . "kind" "ClusterRole" "name" $short "account" $short "annotations" $hook) }}
---
apiVersion: batch/v1
kind: Job
{{- $last := merge (dict "helm.sh/hook-weight" "1" "helm.sh/hook-output-log-policy" "hook-failed" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded") $hook }}
{{ include "endpointslice-controller.metadata" (dict "root" . "name" $short "annotations" $last) }}
spec:
  # A failed one stays for a while, with its log.
  backoffLimit: 0
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      {{- with .Values.podLabels }}
      labels:
        {{- include "endpointslice-controller.texts" . | nindent 8 }}
      {{- end }}
      annotations:
        {{- merge (dict "sidecar.istio.io/inject" "false" "linkerd.io/inject" "disabled") (.Values.podAnnotations | default dict) | include "endpointslice-controller.texts" | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      {{- include "endpointslice-controller.pod" . | nindent 6 }}
      tolerations:
        - { key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule }
        {{- include "endpointslice-controller.tolerations" . | indent 8 }}
      containers:
        - name: release
          {{- include "endpointslice-controller.container" . | nindent 10 }}
          args:
            - prepare-uninstall
            - --lease={{ .Release.Namespace }}/endpointslice-controller
            - --revoke={{ $name }}
            {{- if dig "steering" "enabled" false .Values.AsMap }}
            - --steering-binding=endpointslice-controller-steering-beside
            {{- end }}
            {{- range .Values.extraArgs }}
            {{- if regexMatch "^--(controller-name|max-endpoints-per-slice)=" . }}
            - {{ quote . }}
            {{- end }}
            {{- end }}
{{- end }}
{{- end }}
