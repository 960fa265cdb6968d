# What the harness downloads.

kubernetes:
  # What a run uses unless `--kubernetes` says otherwise.
  default: "1.34.3"
  # `--kubernetes 1.35` takes the newest of these in 1.35.
  releases: ["1.34.0", "1.34.3", "1.35.4", "1.36.3", "1.37.2"]

# The projects' own downloads, for what conda-forge has no package of. The checksum is at the same address plus `checksum`.
# With `inside`, the download is an archive, and that is a program's place in it.
official:
  kubernetes:
    site: https://dl.k8s.io/release
    path: v{release}/bin/linux/{architecture}/{program}
    checksum: .sha256
  kind:
    site: https://github.com/kubernetes-sigs/kind/releases/download
    path: v{release}/kind-{system}-{architecture}
    checksum: .sha256sum
  kubectl:
    site: https://dl.k8s.io/release
    path: v{release}/bin/{system}/{architecture}/kubectl
    checksum: .sha256
  helm:
    site: https://get.helm.sh
    path: helm-v{release}-{system}-{architecture}.tar.gz
    inside: "{system}-{architecture}/helm"
    checksum: .sha256sum

# `minimum` is the oldest version accepted from PATH, and `release` is what is fetched otherwise.
programs:
  helm: {minimum: "3.14.0", release: "4.2.0"}
  # kubectl may be one minor version behind the API server.
  kubectl: {minimum: "1.33.0", release: "1.34.3"}

# conda-forge packages, by platform and bundle: file name and SHA-256.
conda:
  linux-64:
    kubernetes-1.34.3:
      kubernetes-server-1.34.3-h6950dcc_0.conda: 631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907
      kubernetes-node-1.34.3-h6950dcc_0.conda: d1f62e267993e810823d9feecd9937b0295115d285a703e345630a9df4131c16
      kubernetes-client-1.34.3-h6950dcc_0.conda: 1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e
    kubernetes-1.34.0:
      kubernetes-server-1.34.0-h6950dcc_0.conda: 4c17b091d4a19ee33caf4bb0a693f200acdef2509956cbdf400f7fce4b35852a
      kubernetes-node-1.34.0-h6950dcc_0.conda: 464c7f3aa374e023cdb066b32e1715141a8c41c71a9c4c21e3a3e31199cda5cf
      kubernetes-client-1.34.0-h6950dcc_0.conda: a6ea465425d8789a5210839c2ebfc1c8fbd6af5b99c786881229ca8b8d2e579e
    runc:
      runc-1.4.1-hc050d84_0.conda: 6966bf948a415cb97c4858720245dfe7083d9ecbd3a5260671bb65f92c891250
      libseccomp-2.6.0-hb03c661_0.conda: 5702c323cc6e1b9327f4f2aad32269301a4189944cdc847ee3ac9d6f96694d24
    cni:
      cni-plugins-1.3.0-ha8f183a_0.conda: 0bc7985c802700112d0e6de90bebf300518a7bf68d2767b5654ce7f90bc98245
    kubectl-1.34.3:
      kubernetes-client-1.34.3-h6950dcc_0.conda: 1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e
    helm-4.2.0: &helm
      kubernetes-helm-4.2.0-h519d9b9_0.conda: 3ffe57d53a8e727ac8c896efad0c2cd334bda2aa9d79332a0b63beccbbff693b
    helm: *helm
    kind-0.31.0:
      kubernetes-kind-0.31.0-ha770c72_0.conda: 141b8dc353e84caa5e2d5bcf7ab82f72b984c0f2cd71cb7ba153376843b9a914
    linters:
      actionlint-1.7.12-h8bc977c_0.conda: 1fff5ee0d83045ef90104ca83f52b4c44feb4ab2036fc7903fe9733f50721209
      shellcheck-0.11.0-ha770c72_1.conda: 09335c4ce927c3c47ffbe4f13c18b21cc0bf7b661dba8f7caba699f9e9f26bf3

# Debian packages. A point release replaces the files, so the pin is the suite and the upstream series,
# and the archive's signature vouches for the bytes. `minimum` is the oldest version accepted from PATH;
# docs/native.md says which have been run.
debian:
  suite: trixie
  programs:
    containerd: {package: containerd, series: "1.7", minimum: "1.7.0"}
    etcd: {package: etcd-server, series: "3.5", minimum: "3.4.23"}
    busybox: {package: busybox-static, series: "1.37", minimum: "1.30.0"}
    # Only on platforms that have no conda bundle of them. trixie's runc needs a newer glibc than Debian 12 has.
    runc: {package: runc, series: "1.1", minimum: "1.1.0", suite: bookworm}
    cni: {package: containernetworking-plugins, series: "1.1", minimum: "1.1.0", suite: bookworm}
