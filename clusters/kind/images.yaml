# The published node images, by Kubernetes version. A tag is pushed again for each release of kind; a digest is not.
published:
  "1.34.0": docker.io/kindest/node:v1.34.0@sha256:7416a61b42b1662ca6ca89f02028ac133a309a2a30ba309614e8ec94d976dc5a
  "1.34.3": docker.io/kindest/node:v1.34.3@sha256:08497ee19eace7b4b5348db5c6a1591d7752b164530a36f855cb0f2bdcbadd48
  "1.35.8": docker.io/kindest/node:v1.35.8@sha256:07b2536e30b803ed61d1677a79df6115f798ce64c80f9e22f6ed45afd09323c0
  "1.36.4": docker.io/kindest/node:v1.36.4@sha256:099e049362a1526b2db71494e1947aae99bd16290d7c895f2b7ea312e3cbfaed
  "1.37.0": docker.io/kindest/node:v1.37.0@sha256:a1ed56cfb0e7b93589bdf97c8cd566405a265939e3620fc4f5de89adff580ae5

# The release of kind that published those images, from each version of Kubernetes on.
kind: {"1.34": "0.31.0", "1.35": "0.33.0"}
# From each major version of Podman on. An older kind cannot list clusters there:
# https://github.com/kubernetes-sigs/kind/issues/4201
kind_for_podman: {6: "0.33.0"}

# Debian packages, each with what it depends on.
packages:
  # The suite of the published images for 1.34, and so their glibc. Like them, it has no busybox and no Python.
  node:
    suite: bookworm
    names: [base-files, bash, coreutils, dash, grep, iproute2, iptables, libc-bin, libseccomp2, mount, procps, sed,
            systemd, tar, util-linux]
  engine: {suite: trixie, names: [docker.io, docker-cli]}
  podman: {suite: trixie, names: [aardvark-dns, crun, nftables, podman]}
