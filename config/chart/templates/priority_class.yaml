{{- if dig "enabled" true .Values.AsMap }}
{{- if and (eq .Values.mode "beside") (not .Values.priorityClassName) }}
# GKE allows the system classes only in kube-system. This is the highest value that another class may have.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
{{ include "endpointslice-controller.metadata" (dict "root" . "name" "endpointslice-controller" "cluster" true) }}
value: 1000000000
{{- end }}
{{- end }}
