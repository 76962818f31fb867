# A read-only copy that reports where the live slices differ from what it would write. It is an ordinary
# workload in a namespace of its own, so it runs beside any other variant and on managed control planes.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - namespace.yaml
  - manifests.yaml
  # This and the patch below need the Prometheus Operator. They serve the metrics over HTTPS, to callers whom RBAC allows.
  #- monitoring.yaml

components:
  - ../image

patches:
  #- path: monitored_workload.yaml
