# Name your image below, and keep cluster.yaml and autoscaler.yaml for notebooks, job.yaml for one run, or all.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - network-policy.yaml
  - volume.yaml
  - cluster.yaml
  - autoscaler.yaml
  - job.yaml
images:
  - name: registry.invalid/dbicl
    newName: registry.invalid/dbicl
    newTag: latest
