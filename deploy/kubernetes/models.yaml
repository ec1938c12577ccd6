# Not needed if model.store is an object store.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: churn-models
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 5Gi
