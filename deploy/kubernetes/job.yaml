# One run on a cluster of its own, which the operator removes afterwards.
# If its pod is pre-empted, delete the job and apply it again: the run resumes from its checkpoint.
apiVersion: kubernetes.dask.org/v1
kind: DaskJob
metadata:
  name: dbicl-run
  namespace: dbicl
spec:
  cluster:
    spec:
      worker:
        replicas: 2
        spec:
          automountServiceAccountToken: false
          securityContext: &pod-security
            runAsNonRoot: true
            runAsUser: 1000
            runAsGroup: 1000
            fsGroup: 1000
            fsGroupChangePolicy: OnRootMismatch
            seccompProfile: { type: RuntimeDefault }
          volumes: &volumes
            - { name: data, persistentVolumeClaim: { claimName: dbicl-data } }
            - { name: scratch, emptyDir: { sizeLimit: 50Gi } }
          containers:
            - &container
              name: worker
              image: registry.invalid/dbicl
              command: [dask, worker]
              # The memory limit is a little under the pod's, so that Dask spills before the kernel kills.
              args: [--name, $(DASK_WORKER_NAME), --nthreads, "4", --memory-limit, 7500MiB, --death-timeout, "600"]
              env:
                # Spilled partitions and compiled kernels.
                - { name: TMPDIR, value: /scratch }
                - { name: HOME, value: /scratch }
              envFrom:
                - secretRef: { name: dbicl-s3, optional: true }
              resources:
                requests: { cpu: "4", memory: 8Gi }
                limits: { cpu: "4", memory: 8Gi }
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: { drop: [ALL] }
              volumeMounts:
                - { name: data, mountPath: /data }
                - { name: scratch, mountPath: /scratch }
      scheduler:
        spec:
          automountServiceAccountToken: false
          securityContext: *pod-security
          volumes: *volumes
          containers:
            - <<: *container
              name: scheduler
              command: [dask, scheduler]
              args: [--port, "8786", --dashboard-address, ":8787"]
              ports:
                - { name: tcp-comm, containerPort: 8786, protocol: TCP }
                - { name: http-dashboard, containerPort: 8787, protocol: TCP }
              readinessProbe:
                httpGet: { port: http-dashboard, path: /health }
              resources:
                requests: { cpu: "1", memory: 4Gi }
                limits: { cpu: "2", memory: 4Gi }
        service:
          type: ClusterIP
          selector: { dask.org/cluster-name: dbicl-run, dask.org/component: scheduler }
          ports:
            - { name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP }
            - { name: http-dashboard, port: 8787, targetPort: http-dashboard, protocol: TCP }
  job:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext: *pod-security
      volumes: *volumes
      containers:
        - <<: *container
          name: run
          command: [dbicl, run]
          args:
            - /data/matrix.zarr
            - --output=/data/result.zarr
            - --checkpoint=/data/result.checkpoint
            - --scheduler=$(DASK_SCHEDULER_ADDRESS)
          env:
            - { name: TMPDIR, value: /scratch }
            - { name: HOME, value: /scratch }
            # The other pods may still be waiting for a node or pulling the image.
            - { name: DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT, value: 600s }
            - { name: DASK_DBICL__WORKER_TIMEOUT, value: 1h }
          resources:
            requests: { cpu: "1", memory: 4Gi }
            limits: { cpu: "2", memory: 4Gi }
