apiVersion: v1
kind: Service
metadata:
  name: pixrelay-nats
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: pixrelay-nats
  ports:
    - {name: client, port: 4222, targetPort: client}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: pixrelay-nats
spec:
  serviceName: pixrelay-nats
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: pixrelay-nats
  template:
    metadata:
      labels:
        app.kubernetes.io/name: pixrelay-nats
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: nats
          image: nats:2.15-alpine
          args: [--config, /etc/pixrelay/nats.conf]
          ports:
            - {name: client, containerPort: 4222}
            - {name: monitor, containerPort: 8222}
          env:
            - {name: GOMEMLIMIT, value: 800MiB}
          startupProbe:
            httpGet: {path: /healthz, port: monitor}
            periodSeconds: 5
            failureThreshold: 120
          livenessProbe:  # only the full check sees a stream that a full disk has left stuck
            httpGet: {path: /healthz, port: monitor}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: "/healthz?js-server-only=true", port: monitor}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 50m, memory: 256Mi}
            limits: {cpu: "1", memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/pixrelay, readOnly: true}
            - {name: data, mountPath: /data}
      volumes:
        - name: config
          configMap: {name: pixrelay-nats}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}  # raise max_file_store in nats.conf with it
