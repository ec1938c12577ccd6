apiVersion: apps/v1
kind: Deployment
metadata:
  name: churn-scheduler
spec:
  replicas: 1
  strategy:
    type: Recreate  # the models' volume attaches to one node at a time
  selector:
    matchLabels:
      app.kubernetes.io/name: churn-scheduler
  template:
    metadata:
      labels:
        app.kubernetes.io/name: churn-scheduler
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
        # No liveness probe on `churn status`: a restart does not fix stale scores, and would end a slow run.
        - name: scheduler
          image: churn-scoring
          envFrom:
            - secretRef:
                name: churn  # CHURN_WAREHOUSE__URL, CHURN_STATE__URL and CHURN_ALERTS__URLS
          env:
            - name: CHURN_MODEL__STORE
              value: /models
          resources:
            requests:
              cpu: "2"
              memory: 8Gi
            limits:
              memory: 8Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: models, mountPath: /project, subPath: project}  # state.db must outlive the pod
            - {name: staging, mountPath: /project/.churn}
            - {name: settings, mountPath: /project/churn.toml, subPath: churn.toml}
            - {name: sql, mountPath: /project/sql}
            - {name: models, mountPath: /models}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: staging, emptyDir: {}}
        - {name: settings, configMap: {name: churn-settings}}
        - {name: sql, configMap: {name: churn-sql}}
        - {name: models, persistentVolumeClaim: {claimName: churn-models}}
        - {name: tmp, emptyDir: {}}
