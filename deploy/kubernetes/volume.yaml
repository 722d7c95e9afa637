# Inputs, results and checkpoints. Every pod mounts it at /data, so its storage class must allow many writers.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: dbicl-data
  namespace: dbicl
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 200Gi
