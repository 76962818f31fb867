apiVersion: apps/v1
kind: Deployment
metadata:
  name: endpointslice-controller
spec:
  replicas: 1
  template:
    spec:
      priorityClassName: null
      hostNetwork: null
      dnsPolicy: null
      affinity: null
      tolerations: null
      nodeSelector:
        kubernetes.io/os: linux
      containers:
        - name: manager
          args:
            - --dry-run
            - --metrics-bind-address=:10271
          env: null
          ports:
            - $patch: replace
            - name: metrics
              containerPort: 10271
          livenessProbe:
            httpGet:
              host: null
          readinessProbe:
            httpGet:
              host: null
