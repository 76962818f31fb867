apiVersion: apps/v1
kind: Deployment
metadata:
  name: endpointslice-controller
spec:
  strategy:
    rollingUpdate:
      maxUnavailable: 1
