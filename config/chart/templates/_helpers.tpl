{{/*
The name follows the mode and not the release: two of one mode in a cluster would only fight. Without the mode it would
be that of upstream's own ServiceAccount.
*/}}
{{- define "endpointslice-controller.name" -}}
endpointslice-controller-{{ .Values.mode }}
{{- end }}

{{- define "endpointslice-controller.labels" -}}
app.kubernetes.io/name: {{ include "endpointslice-controller.name" . }}
app.kubernetes.io/part-of: endpointslice-controller{{ if eq .Values.mode "dry-run" }}-dry-run{{ end }}
{{- end }}

{{/* A value that Helm may have read as a number or a boolean. From a file, 12345678 would print as 1.2345678e+07. */}}
{{- define "endpointslice-controller.text" -}}
{{- if kindIs "float64" . }}{{ int64 . }}{{ else if not (kindIs "invalid" .) }}{{ . }}{{ end }}
{{- end }}

{{/* A map of such values, as YAML. */}}
{{- define "endpointslice-controller.texts" -}}
{{- $texts := dict }}
{{- range $key, $value := . }}
{{- $_ := set $texts $key (include "endpointslice-controller.text" $value) }}
{{- end }}
{{- toYaml $texts }}
{{- end }}

{{/* Takes the root, a name without its mode, and optionally "cluster", more labels or annotations. */}}
{{- define "endpointslice-controller.metadata" -}}
metadata:
  name: {{ .name }}-{{ .root.Values.mode }}
  {{- if not .cluster }}
  namespace: {{ .root.Release.Namespace | quote }}
  {{- end }}
  labels:
    {{- merge (include "endpointslice-controller.labels" .root | fromYaml) (.labels | default dict) | include "endpointslice-controller.texts" | nindent 4 }}
  {{- with .annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{/* Takes the root, the binding's name, the role's kind and name, and the ServiceAccount's name. */}}
{{- define "endpointslice-controller.binding" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}Binding
{{ include "endpointslice-controller.metadata" (dict "root" .root "name" .name "cluster" (eq .kind "ClusterRole") "annotations" .annotations) }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ .kind }}
  name: {{ .role | default (printf "%s-%s" .name .root.Values.mode) | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ .account | default "endpointslice-controller" }}-{{ .root.Values.mode }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}

{{- define "endpointslice-controller.image" -}}
{{- $tag := include "endpointslice-controller.text" .Values.image.tag | default .Chart.AppVersion -}}
image: {{ printf "%s:%s%s" .Values.image.repository $tag (.Values.image.digest | empty | ternary "" (printf "@%s" .Values.image.digest)) | quote }}
{{- with .Values.image.pullPolicy }}
imagePullPolicy: {{ . }}
{{- end }}
{{- end }}

{{/* What the controller's Pods and the hook's have in common. */}}
{{- define "endpointslice-controller.pod" -}}
# Cluster DNS may be a Service that it serves.
dnsPolicy: Default
enableServiceLinks: false
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ include "endpointslice-controller.text" . | quote }}
  {{- end }}
{{- end }}
{{- with merge (eq .Values.mode "replace" | ternary dict (dict "kubernetes.io/os" "linux")) (.Values.nodeSelector | default dict) }}
nodeSelector:
  {{- include "endpointslice-controller.texts" . | nindent 2 }}
{{- end }}
securityContext:
  # The image names its user. OpenShift picks another, and refuses a Pod that asks for one.
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
{{- end }}

{{/* The same for their containers. */}}
{{- define "endpointslice-controller.container" -}}
{{ include "endpointslice-controller.image" . }}
resources:
  {{- .Values.resources | default dict | toYaml | nindent 2 }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{/* The tolerations of the values, as items of a list. */}}
{{- define "endpointslice-controller.tolerations" -}}
{{- range $toleration := deepCopy (.Values.tolerations | default list) }}
{{- if hasKey $toleration "value" }}
{{- $_ := set $toleration "value" (include "endpointslice-controller.text" $toleration.value) }}
{{- end }}
- {{ toJson $toleration }}
{{- end }}
{{- end }}
