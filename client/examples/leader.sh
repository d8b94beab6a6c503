#!/bin/sh
# Leader election. Start this on every host, and the command runs on one: leader.sh NAME COMMAND [ARG]...
#
# The others wait in line. The leader's command is dead before the next one starts, and $LOCKD_TOKEN
# rises with each term of office. Under systemd, `lockctl run` with Restart=always does the same.
set -u
name=$1
shift

candidate=
trap '[ -z "$candidate" ] || kill "$candidate"; wait; exit 0' INT TERM
while :; do
    lockctl run --note leader -- "$name" "$@" &
    candidate=$!
    wait "$candidate"
    status=$?
    candidate=
    case $status in
    69 | 75) sleep 1 ;; # the daemon is away, or the lock was lost: stand again
    *) exit "$status" ;;
    esac
done
