apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - manager.yaml

# Set newName to where you pushed the image.
images:
  - name: endpointslice-controller
    newName: endpointslice-controller
    newTag: 0.1.0
