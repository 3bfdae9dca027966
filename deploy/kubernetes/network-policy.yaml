# Only the two services and the backup reach the servers. Add a subscriber's pods under `from`.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: pixrelay-servers
spec:
  podSelector:
    matchExpressions:
      - {key: app.kubernetes.io/name, operator: In, values: [pixrelay-nats, pixrelay-postgres]}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchExpressions:
              - key: app.kubernetes.io/name
                operator: In
                values: [pixrelay-scheduler, pixrelay-delivery, pixrelay-backup]
      ports:
        - {port: 4222}
        - {port: 5432}
