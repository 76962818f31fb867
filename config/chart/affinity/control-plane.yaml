nodeAffinity:
  requiredDuringSchedulingIgnoredDuringExecution:
    nodeSelectorTerms:
      # The value is "" on kubeadm and "true" on RKE2.
      - matchExpressions:
          - key: node-role.kubernetes.io/control-plane
            operator: Exists
