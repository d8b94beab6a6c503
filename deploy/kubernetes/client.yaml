# An application that takes locks from its node's daemon, which daemonset.yaml runs.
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
      containers:
        - name: worker
          image: lockd-client:1 # yours, with lockctl or a client library
          command: [lockctl, run, leader, --, sleep, infinity]
          env:
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - {name: LOCKD_CLIENT, value: "$(POD_NAMESPACE)/$(POD_NAME)"}
          securityContext:
            # Root in a pod may break any lock.
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            # The folder, not the socket, which each new daemon makes afresh.
            - {name: lockd, mountPath: /run/lockd, readOnly: true}
      volumes:
        - name: lockd
          hostPath: {path: /run/lockd, type: DirectoryOrCreate}
