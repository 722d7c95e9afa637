# Whoever reaches a Dask port can run code there. These rules take effect only under a network plugin that
# enforces them, such as Calico or Cilium.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: dask-pods-only
  namespace: dbicl
spec:
  podSelector:
    matchExpressions: [{ key: dask.org/cluster-name, operator: Exists }]
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchExpressions: [{ key: dask.org/cluster-name, operator: Exists }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: scheduler-clients
  namespace: dbicl
spec:
  podSelector:
    matchLabels: { dask.org/component: scheduler }
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: 8786 }, { port: 8787 }]
      from:
        # Notebooks in this namespace that carry this label.
        - podSelector:
            matchLabels: { dbicl-client: "true" }
        # The operator, which asks the scheduler how many workers it wants.
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: dask-operator }
          podSelector:
            matchLabels: { app.kubernetes.io/name: dask-kubernetes-operator }
