apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - monitor.yaml
  - alerts.yaml

# By default the metrics are served on loopback only, where Prometheus cannot reach them.
patches:
  - target:
      kind: Deployment
      name: endpointslice-controller
    patch: |-
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --metrics-bind-address=:10270
