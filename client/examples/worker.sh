#!/bin/sh
# A script that puts itself under a lock: worker.sh NAME STEPS
#
# lockctl hears LOST and keeps the deadline. If the lock is lost, the script and all that it started get
# TERM, then KILL before anyone else can have the lock, and the exit status is 75.
set -eu
name=$1 steps=$2

# $LOCKD_NAME would prove nothing: a process can inherit it and outlive the lock.
lockctl held -- "$name" || exec lockctl run --wait 1m -- "$name" "$0" "$@"

trap 'echo "told to stop" >&2; exit 1' TERM # tidy up here, and quickly
echo "working with token $LOCKD_TOKEN"
while [ "$steps" -gt 0 ]; do
    sleep 0.05 # one step of the work
    steps=$((steps - 1))
done
echo "done"
