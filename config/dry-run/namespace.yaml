apiVersion: v1
kind: Namespace
metadata:
  name: endpointslice-dry-run
  labels:
    pod-security.kubernetes.io/enforce: restricted
