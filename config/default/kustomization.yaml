# Serves all Services from the control-plane nodes, in place of kube-controller-manager's controller.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - manifests.yaml
  # This and the patch below need the Prometheus Operator. They serve the metrics over HTTPS, to callers whom RBAC allows.
  #- monitoring.yaml

components:
  - ../image

patches:
  #- path: monitored_workload.yaml
