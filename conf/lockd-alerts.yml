# Example Prometheus alert rules for lockd. They expect a scrape job named "lockd".
groups:
  - name: lockd
    rules:
      - alert: LockdDown
        expr: up{job="lockd"} == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "lockd on {{ $labels.instance }} does not answer"
          description: "Jobs on this host cannot take locks. See `systemctl status lockd`."

      # Longer than one grace period at the default lease. Raise it along with the lease.
      - alert: LockdCannotGrant
        expr: lockd_ready == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "lockd on {{ $labels.instance }} cannot grant locks"
          description: "`lockctl status` gives the cause, and `lockctl doctor` the remedy."

      - alert: LockdLocksLost
        expr: increase(lockd_losses_total{reason=~"unreachable|taken"}[10m]) > 0
        labels: {severity: page}
        annotations:
          summary: "Holders on {{ $labels.instance }} lost their locks ({{ $labels.reason }})"
          description: "Their jobs were told to stop. The daemon's log names the locks."

      - alert: LockdRedisLosesData
        expr: increase(lockd_graces_total[1h]) > 2
        labels: {severity: ticket}
        annotations:
          summary: "The Redis of {{ $labels.instance }} keeps restarting, failing over or evicting"
          description: "Each time, grants pause for one lease. Run `lockctl doctor`."

      - alert: LockdRedisSlow
        expr: histogram_quantile(0.99, rate(lockd_redis_latency_seconds_bucket[5m])) > 0.1
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "Redis takes over 100 ms to answer {{ $labels.instance }}"
          description: "Look at the network and at Redis's SLOWLOG."

      - alert: LockdWaitersStuck
        expr: min_over_time(lockd_waiters[30m]) > 0 and increase(lockd_grants_total[30m]) == 0
        labels: {severity: ticket}
        annotations:
          summary: "Requests on {{ $labels.instance }} have waited for 30 minutes with no grant"
          description: "`lockctl top` shows who is in the way. Standbys in a leader election wait by design."

      - alert: LockdNearLimit
        expr: lockd_connections / lockd_max_connections > 0.8 or lockd_names / lockd_max_locks > 0.8
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "lockd on {{ $labels.instance }} is near its limit on connections or locks"
          description: "Look for a client that leaks them with `lockctl list --local`, or raise the limit."

      - alert: LockdRefusesClients
        expr: increase(lockd_refusals_total[10m]) > 0
        labels: {severity: ticket}
        annotations:
          summary: "Clients on {{ $labels.instance }} met the limit on {{ $labels.limit }}"
          description: "Find the client with `lockctl list --local`, or raise the limit."
