#!/bin/sh
# In the guest: puts the caller where the situation says, and runs the checks between two pictures of the cgroup tree.
set -eu
. /guest/settings
export HOME=/root
tree=/sys/fs/cgroup

picture() {
    find $tree -type d | sort | while read -r group; do
        echo "$group hands down: $(cat "$group/cgroup.subtree_control")"
    done
    echo "the caller is in $(cat /proc/$$/cgroup)"
    [ -z "${bystander:-}" ] || echo "the bystander is in $(cat "/proc/$bystander/cgroup")"
}

# A cluster's logs go with it, and there is no other way to look into the guest.
copy_logs() {
    mkdir /mnt/logs
    while sleep 10; do
        cp "$DRA_CONFORMANCE_STATE"/*/logs/* /mnt/logs 2>/dev/null || true
    done
}

run_checks() {
    copy_logs &
    bystander=$!
    echo "Linux $(uname -r), $(stat -f -c %T $tree), PID 1 is $(cat /proc/1/comm), the caller is in $(cat /proc/$$/cgroup)"
    picture >/mnt/before
    status=0
    eval "$RUN" 2>&1 </dev/null || status=$?
    echo $status >/mnt/status
    cp -r /tmp/guest-report /mnt/report || true
    # systemd removes an empty scope in its own time.
    for _ in $(seq 20); do
        picture >/mnt/after
        cmp -s /mnt/before /mnt/after && break
        sleep 1
    done
    /guest/busybox poweroff -f
}

case "$1:$SITUATION" in
boot:root)
    run_checks
    ;;
boot:container)
    # As an engine does it: a cgroup with controllers, seen as the root of a cgroup namespace.
    echo "+cpu +cpuset +memory +pids" >$tree/cgroup.subtree_control
    mkdir $tree/container
    sh -c "echo 0 >$tree/container/cgroup.procs && exec unshare --cgroup --mount $0 inside"
    ;;
inside:container)
    umount $tree
    mount -t cgroup2 cgroup2 $tree
    run_checks
    ;;
boot:systemd)
    # In a user's slice, like a login session. None of the host's own units start.
    mkdir -p /run/systemd/system
    cat >/run/systemd/system/checks.service <<UNIT
[Unit]
DefaultDependencies=no
FailureAction=poweroff-immediate
[Service]
Slice=user-1000.slice
ExecStart=$0 inside
StandardOutput=tty
TTYPath=/dev/console
UNIT
    umount $tree
    exec /lib/systemd/systemd --unit=checks.service --show-status=no --log-target=console --log-level=warning
    ;;
inside:systemd)
    # As most people will: not root, with --sudo.
    cp -r "$SUDO_PACKAGE/etc" "$SUDO_PACKAGE/usr" /
    chmod 4755 /usr/bin/sudo
    useradd --no-log-init --create-home guest-user
    printf 'Defaults !fqdn\nguest-user ALL=(root) NOPASSWD: ALL\n' >/etc/sudoers
    echo "127.0.0.1 $(hostname)" >>/etc/hosts
    echo "$NEEDED_FOLDERS" | xargs -d '\n' chmod o+rx
    RUN="setpriv --reuid=guest-user --regid=guest-user --clear-groups env HOME=/home/guest-user $RUN --sudo"
    run_checks
    ;;
esac
