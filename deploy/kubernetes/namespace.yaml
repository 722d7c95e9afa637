apiVersion: v1
kind: Namespace
metadata:
  name: dbicl
  labels:
    pod-security.kubernetes.io/enforce: restricted
