# Create the two Secrets first. See docs/guides/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: pixrelay

resources:
  - nats.yaml
  - postgres.yaml
  - scheduler.yaml
  - delivery.yaml
  - backup.yaml
  - network-policy.yaml

labels:
  - pairs:
      app.kubernetes.io/part-of: pixrelay
    includeTemplates: true

# No image is published. Build the Dockerfile, push it, and name it here with newName.
images:
  - name: pixrelay
    newTag: 0.3.0

configMapGenerator:
  - name: pixrelay-config
    files: [standalone.config.json]
  - name: pixrelay-env
    envs: [pixrelay.env]
  - name: pixrelay-nats
    files: [nats.conf]
