# Copy your churn.toml and sql/ beside this file, name your image below, and: kubectl apply -k .
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - models.yaml
  - scheduler.yaml
images:
  - name: churn-scoring
    newName: churn-scoring
    newTag: 0.1.0
# Their names carry a digest, so a change to any of these files restarts the scheduler.
configMapGenerator:
  - name: churn-settings
    files: [churn.toml]
  - name: churn-sql
    files: [sql/snapshot.sql, sql/training.sql]  # [] if the project has no files in sql/
