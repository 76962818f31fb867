{{- if dig "enabled" true .Values.AsMap }}
{{- if and (dig "selectorPolicy" "enabled" true .Values.AsMap) (ne .Values.mode "dry-run") }}
# A patch of one key of spec.selector would become an adopted Service's whole selector.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "endpointslice-controller.metadata" (dict "root" . "name" "endpointslice-controller-selector" "cluster" true) }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - { apiGroups: [""], apiVersions: [v1], resources: [services], operations: [UPDATE] }
  matchConditions:
    - name: the-annotation-stays
      expression: >-
        [object, oldObject].all(service, has(service.metadata.annotations) &&
        'endpointslice-controller/selector' in service.metadata.annotations)
    - name: a-selector-is-added
      expression: >-
        has(object.spec.selector) && size(object.spec.selector) > 0 &&
        !(has(oldObject.spec.selector) && size(oldObject.spec.selector) > 0)
  variables:
    # The terms that require their key: `key`, `key=value`, `key in (a,b)` and `key>1`.
    - name: missing
      expression: >-
        object.metadata.annotations['endpointslice-controller/selector'].findAll('[^,(]+([(][^)]*[)])?')
        .filter(term, term.matches('(?s)^[[:space:]]*[A-Za-z0-9./_-]+([[:space:]]*[=<>].*|[[:space:]]+in[[:space:]]*[(].*)?[[:space:]]*$'))
        .map(term, term.find('[A-Za-z0-9./_-]+')).filter(key, !(key in object.spec.selector))
  validations:
    - expression: size(variables.missing) == 0
      message: spec.selector must have every key that the annotation endpointslice-controller/selector requires
      messageExpression: >-
        'this Service keeps its selector in the annotation endpointslice-controller/selector, which spec.selector would
        overrule. Without the key ' + variables.missing[0] + ' it may then select the Pods of other applications.
        Edit the annotation instead, or give spec.selector every key, or run: endpointslice-controller release ' +
        object.metadata.name
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "endpointslice-controller.metadata" (dict "root" . "name" "endpointslice-controller-selector" "cluster" true) }}
spec:
  policyName: endpointslice-controller-selector-{{ .Values.mode }}
  validationActions: [Deny]
{{- end }}
{{- end }}
