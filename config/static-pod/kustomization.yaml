# The permissions of the static Pod, which has a client certificate in place of a ServiceAccount.
# endpointslice-controller.yaml is not applied: copy it to each control-plane node.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - manifests.yaml

patches:
  - target:
      kind: (Cluster)?RoleBinding
    patch: |-
      - op: replace
        path: /subjects
        value:
          - apiGroup: rbac.authorization.k8s.io
            kind: User
            name: system:endpointslice-controller
  - target:
      kind: FlowSchema
    patch: |-
      - op: replace
        path: /spec/rules/0/subjects
        value:
          - kind: User
            user: { name: "system:endpointslice-controller" }
  - patch: |-
      $patch: delete
      apiVersion: v1
      kind: ServiceAccount
      metadata:
        name: endpointslice-controller
        namespace: kube-system
