# One daemon on each node, for all of its pods. docs/containers.md has the steps.
apiVersion: v1
kind: Namespace
metadata:
  name: lockd
  labels:
    # The stricter levels forbid hostPath.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: lockd
  namespace: lockd
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: lockd}
  # No surge: a node's new daemon needs the old one's socket and journal.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  minReadySeconds: 5
  template:
    metadata:
      labels: {app.kubernetes.io/name: lockd}
    spec:
      priorityClassName: system-node-critical
      tolerations:
        - operator: Exists
      nodeSelector: {kubernetes.io/os: linux}
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Over a lease, for which it may wait for holders that have no session.
      terminationGracePeriodSeconds: 70
      securityContext:
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        # The kubelet makes the folders as root's, and fsGroup does not apply to them.
        - name: own-folders
          image: lockd:2
          command: [chown, "9617:9617", /run/lockd, /var/lib/lockd]
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL], add: [CHOWN]}
          volumeMounts:
            - {name: socket, mountPath: /run/lockd}
            - {name: state, mountPath: /var/lib/lockd}
      containers:
        - name: lockd
          image: lockd:2
          envFrom:
            - secretRef: {name: lockd} # LOCKD_REDIS
          env:
            - name: LOCKD_HOST_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            # Holders ride out two thirds of this, in which a node must replace the pod.
            - {name: LOCKD_LEASE, value: 60s}
            # Whoever mounts the folder may take locks.
            - {name: LOCKD_SOCKET_MODE, value: "0666"}
            - {name: LOCKD_METRICS_LISTEN, value: "0.0.0.0:9617"}
          ports:
            - {name: metrics, containerPort: 9617}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 3
            # A daemon that hangs cannot stop by itself.
            terminationGracePeriodSeconds: 2
          # Halts a rollout at the first daemon that cannot grant locks.
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 3
          # No limit on CPU: a throttled daemon renews late.
          resources:
            requests: {cpu: 50m, memory: 32Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: socket, mountPath: /run/lockd}
            - {name: state, mountPath: /var/lib/lockd}
      # Both must outlive the pod, for a rollout to keep the locks.
      volumes:
        - name: socket
          hostPath: {path: /run/lockd, type: DirectoryOrCreate}
        - name: state
          hostPath: {path: /var/lib/lockd, type: DirectoryOrCreate}
