#!/usr/bin/env bash
# What the native backend needs from PATH on Ubuntu. On Debian the harness fetches these into its own cache.
set -euo pipefail

grep -qsx 'ID=ubuntu' /etc/os-release || exit 0

packages=(busybox-static)
command -v etcd >/dev/null || packages+=(etcd-server)
# A runner with Docker has containerd already, from a package that conflicts with Ubuntu's.
command -v containerd >/dev/null || packages+=(containerd)

apt=(env DEBIAN_FRONTEND=noninteractive apt-get --quiet --yes)
[ "$(id -u)" = 0 ] || apt=(sudo "${apt[@]}")
"${apt[@]}" update
"${apt[@]}" install --no-install-recommends "${packages[@]}"
