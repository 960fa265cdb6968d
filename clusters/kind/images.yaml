# The published node images, by Kubernetes version. A tag is pushed again for each release of kind; a digest is not.
published:
  "1.34.0": docker.io/kindest/node:v1.34.0@sha256:7416a61b42b1662ca6ca89f02028ac133a309a2a30ba309614e8ec94d976dc5a
  "1.34.3": docker.io/kindest/node:v1.34.3@sha256:08497ee19eace7b4b5348db5c6a1591d7752b164530a36f855cb0f2bdcbadd48

# Debian packages, each with what it depends on.
packages:
  node: [base-files, bash, busybox-static, containerd, coreutils, dash, etcd-server, grep, iproute2, iptables,
         mount, procps, sed, systemd, tar, util-linux]
  engine: [docker.io, docker-cli]
