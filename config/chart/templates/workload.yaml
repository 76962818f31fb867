{{- $serving := lookup "apps/v1" "Deployment" .Release.Namespace "endpointslice-controller-beside" }}
{{- $stops := or (eq .Values.mode "dry-run") (not (dig "enabled" true .Values.AsMap)) }}
{{- if and $serving $stops (eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $serving) .Release.Name) }}
{{- fail "this release has mode=beside, and without it no adopted Service's slices would change any more: uninstall it, which releases them" }}
{{- end }}
{{- if dig "enabled" true .Values.AsMap }}
{{- $replace := eq .Values.mode "replace" }}
{{- $port := eq .Values.mode "dry-run" | ternary 10271 10270 }}
{{- if and $replace (ne .Release.Namespace "kube-system") }}
{{- fail "mode=replace keeps its Lease in kube-system, and needs the host's network: pass --namespace kube-system" }}
{{- end }}
{{- /* An upgrade that is given any value forgets the earlier ones, and so would fall back to the default mode. */}}
{{- $running := lookup "apps/v1" "DaemonSet" .Release.Namespace "endpointslice-controller-replace" }}
{{- if and $running (not $replace) (eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $running) .Release.Name) }}
{{- fail "this release has mode=replace, and may be the cluster's only controller: pass --reuse-values, or roll back as docs/deploying.md says" }}
{{- end }}
{{- range .Values.extraArgs }}
{{- if regexMatch "^--(services|steer|node-probe-period|dry-run|leader-elect|leader-elect-resource-name(space)?|metrics-bind-address|probe-socket)(=|$)" . }}
{{- fail (printf "extraArgs has %s, which the value `mode` or another decides, along with the RBAC and the probes that go with it" .) }}
{{- end }}
{{- end }}
{{- $tls := and .Values.monitoring.enabled .Values.monitoring.tlsSecret }}
apiVersion: apps/v1
kind: {{ $replace | ternary "DaemonSet" "Deployment" }}
{{ include "endpointslice-controller.metadata" (dict "root" . "name" "endpointslice-controller") }}
spec:
  {{- if not $replace }}
  replicas: {{ eq .Values.mode "dry-run" | ternary 1 .Values.replicas }}
  {{- end }}
  # An old Pod goes only once its successor is ready.
  {{ $replace | ternary "updateStrategy" "strategy" }}:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: {{ include "endpointslice-controller.name" . }}
  template:
    metadata:
      labels:
        {{- merge (include "endpointslice-controller.labels" . | fromYaml) (.Values.podLabels | default dict) | include "endpointslice-controller.texts" | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- include "endpointslice-controller.texts" . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "endpointslice-controller.name" . }}
      {{- include "endpointslice-controller.pod" . | nindent 6 }}
      {{- with .Values.priorityClassName | default (get (dict "replace" "system-cluster-critical" "beside" "endpointslice-controller-beside") .Values.mode) }}
      priorityClassName: {{ include "endpointslice-controller.text" . | quote }}
      {{- end }}
      {{- if .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- toYaml .Values.topologySpreadConstraints | nindent 8 }}
      {{- else if not $replace }}
      # A wish and no rule, so that a cluster with one zone, or with none, still runs every replica.
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {}
          matchLabelKeys: [pod-template-hash]
      {{- end }}
      affinity:
        {{- $affinity := .Files.Get ($replace | ternary "affinity/control-plane.yaml" "affinity/apart.yaml") | replace "NAME" (include "endpointslice-controller.name" .) | fromYaml }}
        {{- merge (deepCopy (.Values.affinity | default dict)) $affinity | toYaml | nindent 8 }}
      {{- if $replace }}
      # The Pod network may itself be waiting for slices.
      hostNetwork: true
      tolerations:
        - { key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule }
        - { key: node-role.kubernetes.io/etcd, operator: Exists, effect: NoExecute }
        - { key: CriticalAddonsOnly, operator: Exists }
        # A new node carries these until its network and cloud add-ons run, and those may need a Service.
        - { key: node.kubernetes.io/not-ready, operator: Exists }
        - { key: node.kubernetes.io/network-unavailable, operator: Exists, effect: NoSchedule }
        - { key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists, effect: NoSchedule }
      {{- else }}
      {{- if .Values.tolerations }}
      tolerations:
      {{- end }}
      {{- end }}
        {{- include "endpointslice-controller.tolerations" . | indent 8 }}
      {{- if or $replace $tls }}
      volumes:
        {{- if $replace }}
        - name: probes
          emptyDir: {}
        {{- end }}
        {{- with $tls }}
        - name: tls
          secret:
            secretName: {{ include "endpointslice-controller.text" . | quote }}
        {{- end }}
      {{- end }}
      containers:
        - name: manager
          {{- include "endpointslice-controller.container" . | nindent 10 }}
          args:
            {{- if $replace }}
            # This node's own API server, since no cluster IP may work yet, and the node may have no address.
            - {{ printf "--master=%s" .Values.apiServer | quote }}
            - --tls-server-name=kubernetes.default.svc
            # In a rollout two Pods share the host's network, so each is probed through a socket of its own.
            - --metrics-bind-address=0
            - --probe-socket=/run/probes/socket
            {{- else }}
            {{- if eq .Values.mode "beside" }}
            - --services=annotated
            - --leader-elect-resource-namespace={{ .Release.Namespace }}
            {{- else }}
            - --dry-run
            {{- end }}
            - --metrics-bind-address=:{{ $port }}
            {{- end }}
            {{- if .Values.monitoring.enabled }}
            - --secure-port=10272
            {{- end }}
            {{- if $tls }}
            - --tls-cert-file=/run/tls/tls.crt
            - --tls-private-key-file=/run/tls/tls.key
            {{- end }}
            {{- if dig "steering" "enabled" false .Values.AsMap }}
            - --steer
            {{- if .Values.steering.kubeSystem }}
            - --steer-kube-system
            {{- end }}
            {{- end }}
            {{- if and .Values.nodeProbePeriod (ne .Values.mode "dry-run") }}
            - --node-probe-period={{ .Values.nodeProbePeriod }}
            {{- end }}
            {{- with .Values.clientNamespaces }}
            - --client-namespaces={{ join "," . }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- if $replace }}
          livenessProbe:
            exec:
              command: [/endpointslice-controller, probe, --probe-socket=/run/probes/socket, /healthz]
            periodSeconds: 30
            timeoutSeconds: 10
          readinessProbe:
            exec:
              command: [/endpointslice-controller, probe, --probe-socket=/run/probes/socket, /readyz]
            periodSeconds: 10
            timeoutSeconds: 10
          {{- else }}
          ports:
            - name: metrics
              containerPort: {{ $port }}
            {{- if .Values.monitoring.enabled }}
            - name: https
              containerPort: 10272
            {{- end }}
          livenessProbe:
            httpGet: { port: metrics, path: /healthz }
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { port: metrics, path: /readyz }
            periodSeconds: 2
            timeoutSeconds: 5
          {{- end }}
          {{- if or $replace $tls }}
          volumeMounts:
            {{- if $replace }}
            - name: probes
              mountPath: /run/probes
            {{- end }}
            {{- if $tls }}
            - name: tls
              mountPath: /run/tls
              readOnly: true
            {{- end }}
          {{- end }}
{{- end }}
