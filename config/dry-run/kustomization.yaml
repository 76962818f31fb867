# A read-only copy that reports where the live slices differ from what it would write. It is an ordinary
# workload in a namespace of its own, so it runs beside config/default and on managed control planes.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

namespace: endpointslice-dry-run
nameSuffix: -dry-run

# Keeps it out of the real controller's selectors.
labels:
  - includeSelectors: true
    pairs:
      app.kubernetes.io/name: endpointslice-controller-dry-run

resources:
  - namespace.yaml
  - rbac.yaml
  - ../manager
  # Needs the Prometheus Operator.
  #- monitor.yaml

patches:
  - path: manager_patch.yaml
