apiVersion: v1
kind: Service
metadata:
  name: pixrelay-postgres
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: pixrelay-postgres
  ports:
    - {name: postgres, port: 5432, targetPort: postgres}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: pixrelay-postgres
spec:
  serviceName: pixrelay-postgres
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: pixrelay-postgres
  template:
    metadata:
      labels:
        app.kubernetes.io/name: pixrelay-postgres
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 70
        runAsGroup: 70
        fsGroup: 70
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: postgres
          image: postgres:17-alpine
          ports:
            - {name: postgres, containerPort: 5432}
          env:
            - {name: POSTGRES_USER, value: pixrelay}
            - {name: POSTGRES_DB, value: pixrelay}
            # Beneath the volume's root, which this user does not own.
            - {name: PGDATA, value: /var/lib/postgresql/data/pgdata}
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: {name: pixrelay-postgres, key: password}
          startupProbe:
            exec:
              command: [pg_isready, --host=127.0.0.1, --username=pixrelay]
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 120
          livenessProbe:
            exec:
              command: [pg_isready, --host=127.0.0.1, --username=pixrelay]
            timeoutSeconds: 5
            failureThreshold: 12
          readinessProbe:
            exec:
              command: [pg_isready, --host=127.0.0.1, --username=pixrelay]
            timeoutSeconds: 5
          resources:
            requests: {cpu: 50m, memory: 256Mi}
            limits: {cpu: "1", memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
            - {name: run, mountPath: /var/run/postgresql}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: run
          emptyDir: {}
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
