{{- if and (dig "enabled" true .Values.AsMap) (dig "steering" "enabled" false .Values.AsMap) }}
{{- if ne .Values.mode "beside" }}
{{- fail "steering.enabled needs mode=beside" }}
{{- end }}
{{- $version := "" }}
{{- range list "admissionregistration.k8s.io/v1beta1" "admissionregistration.k8s.io/v1" }}
{{- if $.Capabilities.APIVersions.Has (printf "%s/MutatingAdmissionPolicy" .) }}
{{- $version = . }}
{{- end }}
{{- end }}
{{- if not $version }}
{{- fail "steering needs MutatingAdmissionPolicy, which this cluster does not serve. It is on from Kubernetes 1.36. On 1.34 and 1.35, start the API server with --feature-gates=MutatingAdmissionPolicy=true --runtime-config=admissionregistration.k8s.io/v1beta1=true. For helm template, pass --api-versions=admissionregistration.k8s.io/v1/MutatingAdmissionPolicy" }}
{{- end }}
# Carries the controller's conditions and hints over into each write of kube-controller-manager. It remembers nothing,
# and never makes an endpoint ready.
apiVersion: {{ $version }}
kind: MutatingAdmissionPolicy
{{ include "endpointslice-controller.metadata" (dict "root" . "name" "endpointslice-controller-steering" "cluster" true) }}
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - { apiGroups: [discovery.k8s.io], apiVersions: [v1], resources: [endpointslices], operations: [UPDATE] }
  matchConditions:
    # Our own patches name their field manager. A dry run that sets the annotation asks whether this policy acts.
    - name: steered
      expression: >-
        oldObject.metadata.?annotations[?'endpointslice-controller/steered'].hasValue()
        ? request.options.?fieldManager.orValue('') != 'endpointslice-controller'
        : request.dryRun && object.metadata.?annotations[?'endpointslice-controller/steered'].hasValue()
  variables:
    - name: words
      expression: oldObject.metadata.?annotations[?'endpointslice-controller/steered'].orValue('').split(' ')
    - name: endpoints
      expression: "has(object.endpoints) && object.endpoints != null ? object.endpoints : []"
    - name: states
      expression: >-
        variables.endpoints.map(e,
        ('dead=' + e.?nodeName.orValue('')) in variables.words
        ? (e.conditions.ready || e.conditions.serving ? 'dead' : 'other')
        : !e.conditions.ready ? 'other'
        : ('zone=' + e.?zone.orValue('')) in variables.words || ('node=' + e.?nodeName.orValue('')) in variables.words
        ? 'drained' : 'ready')
    - name: drains
      expression: "!('keep=1' in variables.words) || 'ready' in variables.states"
    - name: withdraws
      expression: variables.drains || 'drained' in variables.states
    # An endpoint that was ready or diverted keeps its hints, even if it had none.
    - name: kept
      expression: >-
        (has(oldObject.endpoints) && oldObject.endpoints != null ? oldObject.endpoints : [])
        .transformMapEntry(i, e, e.conditions.ready || e.conditions.terminating,
        {e.targetRef.uid: has(e.hints) && has(e.hints.forZones) ? e.hints.forZones.map(z, z.name) : []})
    - name: hints
      expression: >-
        !('hints' in variables.words) ? [] : variables.endpoints.map(e,
        !e.conditions.ready ? [] : variables.kept[?e.targetRef.uid].orValue(has(e.zone) ? [e.zone] : []))
  mutations:
    # Without the old annotations and managedFields, a write that changes nothing else would still be stored.
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          [has(oldObject.metadata.annotations)
          ? JSONPatch{op: 'add', path: '/metadata/annotations', value: oldObject.metadata.annotations}
          : JSONPatch{op: 'remove', path: '/metadata/annotations'}]
          + (!has(oldObject.metadata.managedFields) ? []
          : [JSONPatch{op: 'add', path: '/metadata/managedFields', value: oldObject.metadata.managedFields}])
          + variables.hints.transformList(i, zones, size(zones) > 0, JSONPatch{op: 'add',
          path: '/endpoints/' + string(i) + '/hints', value: {'forZones': zones.map(z, {'name': z})}})
          + variables.hints.transformList(i, zones, size(zones) == 0 && has(variables.endpoints[i].hints),
          JSONPatch{op: 'remove', path: '/endpoints/' + string(i) + '/hints'})
          + variables.states.transformList(i, state,
          (state == 'drained' && variables.drains) || (state == 'dead' && variables.withdraws), JSONPatch{op: 'add',
          path: '/endpoints/' + string(i) + '/conditions',
          value: {'ready': false, 'serving': state == 'drained', 'terminating': true}})
---
apiVersion: {{ $version }}
kind: MutatingAdmissionPolicyBinding
{{ include "endpointslice-controller.metadata" (dict "root" . "name" "endpointslice-controller-steering" "cluster" true) }}
spec:
  policyName: endpointslice-controller-steering-{{ .Values.mode }}
{{- end }}
