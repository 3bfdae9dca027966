apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: pixrelay-backups
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 10Gi}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: pixrelay-backup
spec:
  schedule: "30 3 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 3
      activeDeadlineSeconds: 7200
      template:
        metadata:
          labels:
            app.kubernetes.io/name: pixrelay-backup
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            fsGroup: 10001
            fsGroupChangePolicy: OnRootMismatch
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: backup
              image: pixrelay
              args: [backup, /backups/, --keep, "14"]
              env:  # a backup needs only NATS: no config, no token and no database
                - {name: PIXIV_DOWNLOADER_CONFIG, value: ""}
                - name: PIXRELAY_NATS_URL
                  valueFrom:
                    configMapKeyRef: {name: pixrelay-env, key: PIXRELAY_NATS_URL}
              resources:
                requests: {cpu: 50m, memory: 128Mi}
                limits: {cpu: "1", memory: 512Mi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: backups, mountPath: /backups}
                - {name: data, mountPath: /app/data}
                - {name: tmp, mountPath: /tmp}
          volumes:
            - name: backups
              persistentVolumeClaim: {claimName: pixrelay-backups}
            - name: data
              emptyDir: {}
            - name: tmp
              emptyDir: {}
