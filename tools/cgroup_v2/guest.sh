#!/bin/sh
# In the guest: puts the caller where the situation says, and runs the checks between two pictures of the cgroup tree.
set -eu
. /guest/settings
export HOME=/root
tree=/sys/fs/cgroup
uid=4000

add_user() {
    echo "guest-user:x:$uid:$uid::/home/guest-user:/bin/sh" >>/etc/passwd
    echo "guest-user:*:1::::::" >>/etc/shadow
    echo "guest-user:x:$uid:" >>/etc/group
    mkdir /home/guest-user
    # Podman's storage is an overlay, and so cannot be on one.
    mount -t tmpfs -o uid=$uid,gid=$uid,mode=755,size=6G tmpfs /home/guest-user
    echo "127.0.0.1 $(hostname)" >>/etc/hosts
    echo "$NEEDED_FOLDERS" | xargs -d '\n' chmod o+rx
}

as_user() {
    setpriv --reuid=$uid --regid=$uid --clear-groups env HOME=/home/guest-user USER=guest-user "$@"
}

picture() {
    if [ "$SITUATION" = rootless ]; then
        # The user's cgroups are systemd's and Podman's business.
        for list in "ps --all" "volume ls" "network ls"; do as_user podman $list --quiet; done
        return
    fi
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
boot:systemd | boot:rootless)
    # In a user's slice, like a login session. None of the host's own units start.
    mkdir -p /run/systemd/system
    cat >/run/systemd/system/checks.service <<UNIT
[Unit]
DefaultDependencies=no
FailureAction=poweroff-immediate
[Service]
Slice=user-$uid.slice
ExecStart=$0 inside
StandardOutput=tty
TTYPath=/dev/console
UNIT
    umount $tree
    exec /lib/systemd/systemd --unit=checks.service --show-status=no --log-target=console --log-level=warning
    ;;
inside:systemd)
    # As most people will: not root, with --sudo.
    add_user
    chmod 4755 /usr/bin/sudo
    printf 'Defaults !fqdn\nguest-user ALL=(root) NOPASSWD: ALL\n' >/etc/sudoers
    RUN="as_user $RUN --sudo"
    run_checks
    ;;
inside:rootless)
    add_user
    echo guest-user:100000:65536 | tee /etc/subuid >/etc/subgid
    chmod 4755 /usr/bin/newuidmap /usr/bin/newgidmap
    # What udev and a login would do.
    modprobe --all tun fuse
    chmod 666 /dev/net/tun /dev/fuse
    export XDG_RUNTIME_DIR=/run/user/$uid DBUS_SESSION_BUS_ADDRESS=unix:path=/run/user/$uid/bus
    install -d -o $uid -g $uid -m 700 "$XDG_RUNTIME_DIR"
    cat >/run/systemd/system/user@$uid.service <<UNIT
[Unit]
DefaultDependencies=no
[Service]
Type=notify
User=guest-user
Slice=user-$uid.slice
Environment=XDG_RUNTIME_DIR=$XDG_RUNTIME_DIR
ExecStart=/lib/systemd/systemd --user
Delegate=cpu cpuset io memory pids
TasksMax=infinity
UNIT
    systemctl start user@$uid.service
    # As in a desktop's terminal. From anywhere else, only the system's bus could move a process into the user's scopes.
    echo $$ >$tree/user.slice/user-$uid.slice/user@$uid.service/init.scope/cgroup.procs
    # Podman's network copies an interface and a route of the machine. These lead nowhere.
    /guest/busybox ip link add nowhere type dummy
    /guest/busybox ip address add 192.0.2.2/24 dev nowhere
    /guest/busybox ip link set nowhere up
    /guest/busybox ip route add default via 192.0.2.1
    eval "as_user $DOCTOR"
    RUN="as_user $RUN"
    run_checks
    ;;
esac
