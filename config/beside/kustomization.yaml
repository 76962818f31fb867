# Serves annotated Services only, beside a complete kube-controller-manager. It is an ordinary workload, so it runs
# on managed control planes too, and changes nothing until a Service is annotated.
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
