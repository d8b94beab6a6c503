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
          description: "Each time, grants pause until the hosts have written their locks back. Run `lockctl doctor`."

      - alert: LockdRedisSlow
        expr: histogram_quantile(0.99, rate(lockd_redis_latency_seconds_bucket[5m])) > 0.1
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "Redis takes over 100 ms to answer {{ $labels.instance }}"
          description: "Look at the network and at Redis's SLOWLOG."

      # Set these two above your longest job. Leaders hold for ever, and their standbys wait for ever, by design.
      - alert: LockdHeldTooLong
        expr: lockd_oldest_hold_seconds > 6 * 3600
        labels: {severity: ticket}
        annotations:
          summary: "A lock on {{ $labels.instance }} has been held for over 6 hours"
          description: "`lockctl top` shows it. Its holder may hang."

      - alert: LockdWaitingTooLong
        expr: lockd_oldest_wait_seconds > 3600
        labels: {severity: ticket}
        annotations:
          summary: "A request on {{ $labels.instance }} has waited for over an hour"
          description: "`lockctl top` shows who is in the way, and `lockctl deadlocks` whether they wait for each other."

      - alert: LockdHistoryIncomplete
        expr: increase(lockd_history_dropped_total[1h]) > 0
        labels: {severity: ticket}
        annotations:
          summary: "lockd on {{ $labels.instance }} has left holds out of the history"
          description: "Redis did not take them in time. The daemon's log says why."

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
