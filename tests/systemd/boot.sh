#!/bin/sh
# Boots a real systemd in namespaces of its own, on a throwaway overlay of this machine's root, and runs
# checks.sh inside. Nothing that the checks install reaches the machine. Run as root: boot.sh DEB_FOLDER
set -eu

# The first process in the new namespaces: lays out the root, and becomes systemd.
if [ "${1-}" = --inside ]; then
    work=$2 debs=$3 root=$2/root
    mount -t tmpfs tmpfs "$work"
    mkdir "$work/upper" "$work/work" "$root"
    mount -t overlay -o "lowerdir=/,upperdir=$work/upper,workdir=$work/work" overlay "$root"
    # Empty unit folders, so that none of the machine's own services and generators run.
    for folder in run tmp dev etc/systemd/system lib/systemd/system lib/systemd/system-generators; do
        mount -t tmpfs -o mode=755 tmpfs "$root/$folder"
    done
    chmod 1777 "$root/tmp"
    for device in null zero full random urandom tty; do cp -a "/dev/$device" "$root/dev"; done
    mkdir "$root/dev/pts" "$root/dev/shm"
    mount -t devpts -o newinstance devpts "$root/dev/pts"
    ln -s pts/ptmx "$root/dev/ptmx"
    mount -t proc proc "$root/proc"
    mount --bind -o ro "$root/proc/sys" "$root/proc/sys"
    mount -t sysfs -o ro sysfs "$root/sys"
    mount -t cgroup2 cgroup2 "$root/sys/fs/cgroup"

    units=$root/lib/systemd/system
    cp /lib/systemd/system/systemd-journald.service /lib/systemd/system/systemd-journald.socket "$units"
    for target in sysinit basic sockets shutdown multi-user; do
        printf '[Unit]\nDefaultDependencies=no\nWants=systemd-journald.service\n' >"$units/$target.target"
    done
    mkdir "$root/run/checks"
    cp "$debs"/*.deb "$(dirname "$0")/checks.sh" "$root/run/checks"
    # Container images have this file to keep packages from starting services.
    rm -f "$root/usr/sbin/policy-rc.d"

    ip link set lo up
    cd "$root"
    pivot_root . mnt
    umount -l /mnt
    exec env -i container=test /lib/systemd/systemd --unit=multi-user.target
fi

if [ "$(id -u)" -ne 0 ]; then
    echo "This test makes namespaces and a cgroup, so it must run as root." >&2
    exit 1
fi
work=$(mktemp -d)
cgroup=$(findmnt -nf -t cgroup2 -o TARGET)$(sed -n 's/^0:://p' /proc/self/cgroup)/lockd-test.$$
mkdir "$cgroup"
(
    echo 0 >"$cgroup/cgroup.procs"
    exec unshare --pid --kill-child --mount --cgroup --uts --ipc --net "$0" --inside "$work" "$1"
) &
launcher=$!

finish() {
    kill -KILL $launcher || true
    while grep -q 'populated 1' "$cgroup/cgroup.events"; do sleep 0.1; done
    find "$cgroup" -depth -type d -exec rmdir {} +
    rmdir "$work"
}
trap finish EXIT
trap 'exit 1' HUP INT TERM

tries=300
until init=$(pgrep -x -P $launcher systemd) && [ -S "/proc/$init/root/run/systemd/private" ]; do
    if [ $((tries -= 1)) -eq 0 ]; then
        echo "systemd did not start" >&2
        exit 1
    fi
    sleep 0.1
done
timeout 600 nsenter --target "$init" --all env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin /run/checks/checks.sh
