# A Redis, a daemon, and two workers that take turns. docs/containers.md has the steps.
name: lockd

services:
  redis:
    image: redis:7
    command: [redis-server, --save, ""]

  lockd:
    build: {context: .., dockerfile: deploy/Containerfile}
    depends_on: [redis]
    environment:
      LOCKD_REDIS: redis://redis:6379
      # Whoever mounts the volume may take locks.
      LOCKD_SOCKET_MODE: "0666"
      LOCKD_HOST_NAME: compose
    # Both must outlive the container, for a restart to keep the locks.
    volumes:
      - socket:/run/lockd
      - state:/var/lib/lockd
    healthcheck:
      test: [CMD, lockctl, ping]
      interval: 5s
    restart: unless-stopped
    # Over a lease, for which it may wait for holders that have no session.
    stop_grace_period: 40s
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  worker:
    build: {context: .., dockerfile: deploy/Containerfile, target: client}
    depends_on:
      lockd: {condition: service_healthy}
    command: [lockctl, run, example, -c, 'echo "working with token $$LOCKD_TOKEN"; sleep 15']
    environment:
      LOCKD_CLIENT: worker
    volumes:
      - socket:/run/lockd:ro
    restart: unless-stopped
    deploy: {replicas: 2}

volumes:
  socket:
  state:
