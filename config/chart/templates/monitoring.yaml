{{- if dig "enabled" true .Values.AsMap }}
{{- if .Values.monitoring.enabled }}
{{- $rules := printf "alerts/%s/rules.yaml" (eq .Values.mode "dry-run" | ternary "dry-run" "serving") }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "endpointslice-controller.metadata" (dict "root" . "name" "endpointslice-controller" "labels" .Values.monitoring.labels) }}
spec:
  {{- (.Files.Get $rules | fromYaml).spec | toYaml | nindent 2 }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
{{ include "endpointslice-controller.metadata" (dict "root" . "name" "endpointslice-controller" "labels" .Values.monitoring.labels) }}
spec:
  # The alerts select on the job, because kube-controller-manager exports some of the same names.
  jobLabel: app.kubernetes.io/part-of
  selector:
    matchLabels:
      app.kubernetes.io/name: {{ include "endpointslice-controller.name" . }}
  podMetricsEndpoints:
    # Only the authenticated port names Services.
    - scheme: https
      interval: 15s
      tlsConfig:
        {{- with .Values.monitoring.tlsSecret }}
        serverName: endpointslice-controller
        ca:
          secret: { name: {{ include "endpointslice-controller.text" . | quote }}, key: ca.crt }
        {{- else }}
        # The certificate is made at start-up. The token is good for nothing but reading metrics.
        insecureSkipVerify: true
        {{- end }}
      authorization:
        credentials: { name: endpointslice-metrics-reader-{{ .Values.mode }}, key: token }
      {{- if ne .Values.mode "replace" }}
      port: https
      {{- else }}
      # The Pods declare no port.
      relabelings:
        - { sourceLabels: [__meta_kubernetes_pod_ip], regex: "([^:]+)", targetLabel: __address__, replacement: "$1:10272" }
        - { sourceLabels: [__meta_kubernetes_pod_ip], regex: "(.*:.*)", targetLabel: __address__, replacement: "[$1]:10272" }
      {{- end }}
{{- if ne .Values.mode "dry-run" }}
---
# Grafana's sidecar picks this up by its label.
apiVersion: v1
kind: ConfigMap
{{ include "endpointslice-controller.metadata" (dict "root" . "name" "endpointslice-controller-dashboard" "labels" (dict "grafana_dashboard" "1")) }}
data:
  endpointslice-controller.json: {{ .Files.Get "dashboard.json" | fromJson | toJson | quote }}
{{- end }}
---
# The identity with which Prometheus scrapes.
apiVersion: v1
kind: ServiceAccount
{{ include "endpointslice-controller.metadata" (dict "root" . "name" "endpointslice-metrics-reader") }}
---
apiVersion: v1
kind: Secret
{{ include "endpointslice-controller.metadata" (dict "root" . "name" "endpointslice-metrics-reader") }}
  annotations:
    kubernetes.io/service-account.name: endpointslice-metrics-reader-{{ .Values.mode }}
type: kubernetes.io/service-account-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "endpointslice-controller.metadata" (dict "root" . "name" "endpointslice-metrics-reader" "cluster" true) }}
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
{{ include "endpointslice-controller.binding" (dict "root" . "kind" "ClusterRole" "name" "endpointslice-metrics-reader" "account" "endpointslice-metrics-reader") }}
---
# The controller asks the API server who a caller is, and whether they may read the metrics.
{{ include "endpointslice-controller.binding" (dict "root" . "kind" "ClusterRole" "name" "endpointslice-controller-auth-delegator" "role" "system:auth-delegator") }}
{{- end }}
{{- end }}
