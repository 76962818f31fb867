{{- if dig "enabled" true .Values.AsMap }}
{{- if eq .Values.mode "beside" }}
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "endpointslice-controller.metadata" (dict "root" . "name" "endpointslice-controller") }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: endpointslice-controller-beside
{{- end }}
{{- end }}
