apiVersion: v1
kind: ServiceAccount
metadata:
  name: endpointslice-controller
