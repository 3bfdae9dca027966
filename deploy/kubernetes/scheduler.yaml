apiVersion: v1
kind: Service
metadata:
  name: pixrelay-scheduler
spec:
  selector:
    app.kubernetes.io/name: pixrelay-scheduler
  ports:
    - {name: http, port: 8090, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: pixrelay-scheduler
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: pixrelay-scheduler
  template:
    metadata:
      labels:
        app.kubernetes.io/name: pixrelay-scheduler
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
        - name: scheduler
          image: pixrelay
          args: [scheduler]
          ports:
            - {name: http, containerPort: 8090}
          envFrom:
            - configMapRef: {name: pixrelay-env}
          env:
            - {name: PORT, value: "8090"}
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
            limits: {cpu: "1", memory: 1Gi}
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
        - name: data  # cached downloads and logs; the record is in NATS
          emptyDir: {}
        - name: tmp
          emptyDir: {}
