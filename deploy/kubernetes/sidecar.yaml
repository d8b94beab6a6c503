# An application with a daemon in each pod. It needs Kubernetes 1.29 or later, and no privileges.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: worker}
    spec:
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        # As a sidecar it starts before the application, and stops after it.
        - name: lockd
          image: lockd:2
          restartPolicy: Always
          envFrom:
            - secretRef: {name: lockd} # LOCKD_REDIS
          env:
            - {name: LOCKD_SOCKET_MODE, value: "0666"}
            - {name: LOCKD_METRICS_LISTEN, value: "0.0.0.0:9617"}
          ports:
            - {name: lockd-metrics, containerPort: 9617}
          # No readiness probe: with one, an outage of Redis would take every pod out of its Service.
          startupProbe:
            httpGet: {path: /healthz, port: 9617}
            periodSeconds: 1
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /healthz, port: 9617}
            periodSeconds: 3
            timeoutSeconds: 3
            # A daemon that hangs cannot stop by itself.
            terminationGracePeriodSeconds: 2
          # No limit on CPU: a throttled daemon renews late.
          resources:
            requests: {cpu: 20m, memory: 16Mi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: lockd-socket, mountPath: /run/lockd}
            - {name: lockd-state, mountPath: /var/lib/lockd}
      containers:
        - name: worker
          image: lockd-client:1 # yours, with lockctl or a client library
          command: [lockctl, run, leader, --, sleep, infinity]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: lockd-socket, mountPath: /run/lockd, readOnly: true}
      # Both outlive a restart of the daemon's container, which so keeps the locks.
      volumes:
        - name: lockd-socket
          emptyDir: {}
        - name: lockd-state
          emptyDir: {}
