#!/bin/sh
# The packages and units under a real systemd, from installation to purge. boot.sh runs this; each check
# builds on those before it.
set -eu

if ! grep -qz '^container=test$' /proc/1/environ; then
    echo "This installs and purges packages: run it only through 'make test-systemd'." >&2
    exit 1
fi
cd /run/checks

eventually() {
    tries=600
    until "$@" >/dev/null 2>&1; do
        [ $((tries -= 1)) -gt 0 ] || return 1
        sleep 0.1
    done
}

# Unlike `!`, its failure ends the script.
not() {
    ! "$@"
}

exits_with() {
    expected=$1 status=0
    shift
    "$@" || status=$?
    [ $status -eq "$expected" ]
}

property() {
    systemctl show --value -p "$1" lockd.service
}

property_is() {
    [ "$(property "$1")" = "$2" ]
}

journal_has() {
    journalctl -u lockd.service "$@" | grep -q '^[^-]'
}

# A job that holds its lock until finish_job.
start_job() {
    rm -f started finish
    lockctl run job -c 'touch started; until [ -e finish ]; do sleep 0.1; done' &
    job=$!
    eventually test -e started
    daemon=$(property MainPID)
}

# The job and the daemon must be the ones that start_job saw.
finish_job() {
    property_is MainPID "$daemon"
    property_is ActiveState active
    exits_with 42 lockctl run -n -E 42 job true
    touch finish
    wait "$job"
}

outlast_the_lease() {
    exits_with 42 lockctl run -w 4 -E 42 job true
}

package_starts_the_daemon_unprivileged_without_redis() {
    dpkg -i ./lockd_*.deb ./liblockd1_*.deb ./liblockd-dev_*.deb
    property_is ActiveState active
    [ "$(ps -o user= -p "$(property MainPID)")" = lockd ]
    not lockctl status
    [ -n "$(property StatusText)" ]
}

warnings_reach_the_journal_with_their_level() {
    eventually journal_has -p warning -t lockd
}

units_are_valid_and_exposure_is_at_most_2() {
    systemd-analyze verify --man=no --recursive-errors=no lockd.service lockd.socket
    systemd-analyze security --threshold=20 lockd.service
}

daemon_grants_once_redis_is_up_and_init_has_run() {
    redis-server --save '' --dir /tmp --daemonize yes
    eventually journal_has --grep 'lockctl init'
    not lockctl status
    lockctl init
    lockctl run -w 10 job true
    echo 'lease = 3s' >>/etc/lockd.conf
    systemctl restart lockd
    eventually lockctl status
}

only_the_sockets_group_may_connect() {
    [ "$(stat -c %a:%G /run/lockd/lockd.sock)" = 660:lockd ]
    not setpriv --reuid nobody --regid nogroup --clear-groups lockctl run job true
    setpriv --reuid nobody --regid nogroup --groups lockd lockctl run job true
    exits_with 77 setpriv --reuid nobody --regid nogroup --groups lockd lockctl upgrade
    exits_with 77 setpriv --reuid nobody --regid nogroup --groups lockd lockctl init
}

reload_keeps_a_job_and_rereads_the_config() {
    start_job
    echo 'host_name = reloaded' >>/etc/lockd.conf
    systemctl reload lockd
    lockctl status | grep reloaded
    finish_job
}

reload_of_a_bad_config_fails_and_costs_nothing() {
    start_job
    echo 'leese = 3s' >>/etc/lockd.conf
    not systemctl reload lockd
    eventually journal_has --grep leese
    finish_job
}

restarts_exceed() {
    [ "$(systemctl show --value -p NRestarts "$1")" -gt "$2" ]
}

# Each failure finds the client still waiting, which is a reason to start the service again.
daemon_returns_by_itself_once_a_bad_config_is_mended() {
    not systemctl restart lockd
    lockctl ping &
    eventually restarts_exceed lockd 10
    wait $! || true
    sed -i /leese/d /etc/lockd.conf
    eventually property_is ActiveState active
    lockctl run -w 30 job true
}

manuals_leader_unit_outlasts_an_absent_socket() {
    sed -n 's|/usr/local/bin/scheduler|sleep 600|; /^\[Unit]/,/^RestartSec/p' /usr/share/doc/lockd/docs/run.md \
        >/etc/systemd/system/leader.service
    systemctl daemon-reload
    systemctl stop lockd.socket lockd.service
    systemctl start leader
    eventually restarts_exceed leader 5
    systemctl start lockd
    eventually sh -c 'lockctl list | grep scheduler'
    systemctl stop leader
}

package_upgrade_keeps_a_job_and_runs_the_new_binary() {
    start_job
    dpkg-deb --raw-extract ./lockd_*.deb next
    sed -i 's/^Version: .*/&+1/' next/DEBIAN/control
    dpkg-deb --build next next.deb
    dpkg -i next.deb
    [ "$(stat -L -c %i "/proc/$daemon/exe")" = "$(stat -c %i /usr/bin/lockd)" ]
    finish_job
}

restart_keeps_a_job_and_a_queued_run() {
    start_job
    lockctl run job true &
    queued=$!
    eventually sh -c 'lockctl show --json job | grep waiting'
    setpriv --reuid nobody --regid nogroup --groups lockd cat /run/lockd/lockd.sock.alive/0
    files=$(ls -i /run/lockd/lockd.sock.alive)
    systemctl restart lockd
    [ "$(ls -i /run/lockd/lockd.sock.alive)" = "$files" ]
    not property_is MainPID "$daemon"
    daemon=$(property MainPID)
    outlast_the_lease
    kill -0 "$queued"
    finish_job
    wait "$queued"
}

crash_keeps_a_job_and_the_daemon_comes_back() {
    start_job
    kill -KILL "$daemon"
    eventually property_is NRestarts 1
    outlast_the_lease
    daemon=$(property MainPID)
    finish_job
}

# With the socket still listening, the job's next connection would start the daemon again.
stop_of_both_units_ends_the_job_and_is_clean() {
    start_job
    systemctl stop lockd.socket lockd.service
    exits_with 75 wait "$job"
    property_is Result success
    property_is ActiveState inactive
    systemctl start lockd.socket
}

connecting_starts_the_daemon() {
    lockctl run -w 30 job true
    property_is ActiveState active
}

watchdog_spares_a_live_daemon_and_replaces_a_frozen_one() {
    mkdir /etc/systemd/system/lockd.service.d
    printf '[Service]\nWatchdogSec=3s\nWatchdogSignal=SIGKILL\n' >/etc/systemd/system/lockd.service.d/test.conf
    systemctl daemon-reload
    systemctl reset-failed
    systemctl restart lockd
    start_job
    systemctl reload lockd
    sleep 5
    finish_job
    kill -STOP "$daemon"
    eventually property_is NRestarts 1
    eventually lockctl status
}

standalone_works_in_the_sandbox_and_through_a_reload() {
    echo 'standalone = yes' >>/etc/lockd.conf
    systemctl restart lockd
    start_job
    systemctl reload lockd
    finish_job
    systemctl stop lockd.service
    not pgrep -u lockd
}

purge_leaves_nothing() {
    dpkg --purge lockd liblockd-dev liblockd1
    not systemctl is-active lockd.service lockd.socket
    not test -e /etc/lockd.conf
    not test -e /var/lib/lockd
    not test -e /run/lockd
}

report_failure() {
    set +x
    tail -n 40 log
    journalctl -n 40 --no-pager
    printf 'FAIL %s\n%d passed, 1 failed\n' "$check" "$passed"
} >&3 2>&3

exec 3>&1
trap report_failure EXIT
passed=0
for check in \
    package_starts_the_daemon_unprivileged_without_redis \
    warnings_reach_the_journal_with_their_level \
    units_are_valid_and_exposure_is_at_most_2 \
    daemon_grants_once_redis_is_up_and_init_has_run \
    only_the_sockets_group_may_connect \
    reload_keeps_a_job_and_rereads_the_config \
    reload_of_a_bad_config_fails_and_costs_nothing \
    daemon_returns_by_itself_once_a_bad_config_is_mended \
    manuals_leader_unit_outlasts_an_absent_socket \
    package_upgrade_keeps_a_job_and_runs_the_new_binary \
    restart_keeps_a_job_and_a_queued_run \
    crash_keeps_a_job_and_the_daemon_comes_back \
    stop_of_both_units_ends_the_job_and_is_clean \
    connecting_starts_the_daemon \
    watchdog_spares_a_live_daemon_and_replaces_a_frozen_one \
    standalone_works_in_the_sandbox_and_through_a_reload \
    purge_leaves_nothing; do
    {
        set -x
        $check
        set +x
    } >log 2>&1
    echo "ok   $check"
    passed=$((passed + 1))
done
trap - EXIT
echo "$passed passed, 0 failed"
