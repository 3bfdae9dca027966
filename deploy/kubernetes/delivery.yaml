apiVersion: v1
kind: Service
metadata:
  name: pixrelay-delivery
spec:
  selector:
    app.kubernetes.io/name: pixrelay-delivery
  ports:
    - {name: http, port: 8091, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: pixrelay-delivery
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: pixrelay-delivery
  template:
    metadata:
      labels:
        app.kubernetes.io/name: pixrelay-delivery
    spec:
      automountServiceAccountToken: false
      # Kubernetes would set PIXRELAY_DELIVERY_PORT and its like to the URLs of Services.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: delivery
          image: pixrelay
          args: [delivery]
          ports:
            - {name: http, containerPort: 8091}
          envFrom:
            - secretRef: {name: pixrelay}
          env:
            - {name: PIXRELAY_DELIVERY_PORT, value: "8091"}
            - {name: PIXIV_LOG_FORMAT, value: json}
            - {name: PIXRELAY_NATS_URL, value: "nats://pixrelay-nats:4222"}
            - name: PIXRELAY_DATABASE_URL
              value: postgresql://pixrelay@pixrelay-postgres:5432/pixrelay
            - name: PGPASSWORD  # outside the URL, so it needs no escaping
              valueFrom:
                secretKeyRef: {name: pixrelay-postgres, key: password}
          startupProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /ready, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {cpu: "1", memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /app/config, readOnly: true}
            - {name: data, mountPath: /app/data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: pixrelay-config}
        - name: data  # logs; the record is in NATS
          emptyDir: {}
        - name: tmp
          emptyDir: {}
