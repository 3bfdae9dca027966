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
            - configMapRef: {name: pixrelay-env}
          env:
            - {name: PIXRELAY_DELIVERY_PORT, value: "8091"}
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
            - {name: secrets, mountPath: /run/secrets/pixrelay, readOnly: true}
            - {name: data, mountPath: /app/data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: pixrelay-config}
        - name: secrets  # files, unlike variables, follow a changed Secret with no restart
          projected:
            defaultMode: 288  # 0440
            sources:
              - secret: {name: pixrelay}
              - secret:
                  name: pixrelay-postgres
                  items: [{key: password, path: PGPASSWORD}]
        - name: data  # logs; the record is in NATS
          emptyDir: {}
        - name: tmp
          emptyDir: {}
