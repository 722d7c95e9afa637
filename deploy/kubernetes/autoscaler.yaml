apiVersion: kubernetes.dask.org/v1
kind: DaskAutoscaler
metadata:
  name: dbicl
  namespace: dbicl
spec:
  cluster: dbicl
  minimum: 1
  maximum: 20
