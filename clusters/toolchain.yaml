# What the harness downloads.

kubernetes:
  # What a run uses unless `--kubernetes` says otherwise.
  default: "1.34.3"
  # `--kubernetes 1.35` takes the newest of these in 1.35.
  releases: ["1.34.0", "1.34.3", "1.35.12", "1.36.8", "1.37.3", "1.38.0-rc.0"]
  # `--kubernetes @master` fetches from here.
  repository: https://github.com/kubernetes/kubernetes.git

# The projects' own downloads, for what conda-forge has no package of.
#   checksum  where the site publishes the SHA-256 of `path`
#   sha256    in its place, where the site publishes none: that of the pinned release, by architecture
#   inside    the download is an archive, and this is a program's place in it
official:
  kubernetes:
    site: https://dl.k8s.io/release
    path: v{release}/bin/linux/{architecture}/{program}
    checksum: "{path}.sha256"
  kubectl:
    site: https://dl.k8s.io/release
    path: v{release}/bin/{system}/{architecture}/kubectl
    checksum: "{path}.sha256"
  kind:
    site: https://github.com/kubernetes-sigs/kind/releases/download
    path: v{release}/kind-{system}-{architecture}
    checksum: "{path}.sha256sum"
  helm:
    site: https://get.helm.sh
    path: helm-v{release}-{system}-{architecture}.tar.gz
    inside: "{system}-{architecture}/helm"
    checksum: "{path}.sha256sum"
  containerd:
    site: https://github.com/containerd/containerd/releases/download
    path: v{release}/containerd-static-{release}-linux-{architecture}.tar.gz
    inside: bin/{program}
    checksum: "{path}.sha256sum"
  etcd:
    site: https://github.com/etcd-io/etcd/releases/download
    path: v{release}/etcd-v{release}-linux-{architecture}.tar.gz
    inside: etcd-v{release}-linux-{architecture}/etcd
    checksum: v{release}/SHA256SUMS
  busybox:
    site: https://busybox.net/downloads/binaries
    path: "{release}-x86_64-linux-musl/busybox"
    sha256: {amd64: 6e123e7f3202a8c1e9b1f94d8941580a25135382b99e8d3e34fb858bba311348}
  runc:
    site: https://github.com/opencontainers/runc/releases/download
    path: v{release}/runc.{architecture}
    checksum: v{release}/runc.sha256sum
  cni:
    site: https://github.com/containernetworking/plugins/releases/download
    path: v{release}/cni-plugins-linux-{architecture}-v{release}.tgz
    inside: "{program}"
    checksum: "{path}.sha256"

# `release` is the pin. `minimum` is the oldest that is accepted in its place: helm and kubectl from PATH, and the
# others from the folder that a variable such as DRA_CONFORMANCE_CONTAINERD names.
programs:
  helm: {minimum: "3.14.0", release: "4.2.0"}
  # kubectl may be one minor version behind the API server.
  kubectl: {minimum: "1.33.0", release: "1.34.3"}
  # Supported until April 2028. runc and the CNI plugins are the versions that it is released with.
  containerd: {minimum: "1.7.0", release: "2.3.4"}
  runc: {minimum: "1.1.0", release: "1.4.3"}
  cni: {minimum: "1.1.0", release: "1.9.1"}
  etcd: {minimum: "3.4.23", release: "3.6.18"}
  busybox: {minimum: "1.30.0", release: "1.35.0"}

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
    # For a machine that cannot download the pinned release.
    runc:
      runc-1.4.1-hc050d84_0.conda: 6966bf948a415cb97c4858720245dfe7083d9ecbd3a5260671bb65f92c891250
      libseccomp-2.6.0-hb03c661_0.conda: 5702c323cc6e1b9327f4f2aad32269301a4189944cdc847ee3ac9d6f96694d24
    kubectl-1.34.3:
      kubernetes-client-1.34.3-h6950dcc_0.conda: 1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e
    helm-4.2.0:
      kubernetes-helm-4.2.0-h519d9b9_0.conda: 3ffe57d53a8e727ac8c896efad0c2cd334bda2aa9d79332a0b63beccbbff693b
    kind-0.31.0:
      kubernetes-kind-0.31.0-ha770c72_0.conda: 141b8dc353e84caa5e2d5bcf7ab82f72b984c0f2cd71cb7ba153376843b9a914
    linters:
      actionlint-1.7.12-h8bc977c_0.conda: 1fff5ee0d83045ef90104ca83f52b4c44feb4ab2036fc7903fe9733f50721209
      shellcheck-0.11.0-ha770c72_1.conda: 09335c4ce927c3c47ffbe4f13c18b21cc0bf7b661dba8f7caba699f9e9f26bf3
    # Python, its libraries and glibc, for the agent's image. A later glibc than 2.28 is built for newer processors.
    agent:
      python-3.13.16-hf47f18c_102_cp313.conda: 38d9b47548304992a6bcdc9bc5472730a77178047ecee142381acf626984c5d2
      bzip2-1.0.8-hda65f42_10.conda: 1a0d382c515ebf55f8ee1f38c8b81bc95af5c2acc42ad53b66bc5df932032f96
      libexpat-2.8.5-hd2095e1_0.conda: 6de73033a7c5f712c9c5a54124e4581e025691029835e5bceaf10a333a7e7bc0
      libffi-3.7.0-h81df57d_1.conda: c8c7583ef063bc3c430f1d48298e5ad24f796a35c22ed5b14183325825a61106
      libgcc-16.2.0-ha9f2e26_7.conda: e031634c3a928f9594eba868bc46ef5230d6571a364a0c63215b06c4563bfcea
      liblzma-5.8.3-hb03c661_1.conda: 9787df8c22a59c9a70d3e5a10db9ad663485e75e9ccc3f09bd092cb7b95e0dab
      libmpdec-4.0.0-hb03c661_2.conda: 46820b4a835e175940ae20bec00fdddaff804cda27a1408ab1b95e77a2196437
      libstdcxx-16.2.0-h934c35e_7.conda: fa7018298629fc429971fffd6ecba3d27a7b02e4e890d6a93ea01ffebe8cb745
      libuuid-2.42.4-hcfc3c73_0.conda: f34b8d1de9a2bf62476d8608057d9b8a918d97444236dc53a47128f2fae79041
      libzlib-1.3.2-h25fd6f3_3.conda: eb8a0db0aa570124f7d2a93d7c7f596e3390df5e047818d873baad32985fc736
      openssl-3.6.5-h781a0a9_0.conda: 9c1533f1cf784f0e250919c0c9762d0b0e6bc727a79290ffb7cea1ceca1d038c
      noarch/sysroot_linux-64-2.28-h4ee821c_9.conda: c47299fe37aebb0fcf674b3be588e67e4afb86225be4b0d452c7eb75c086b851
  linux-aarch64:
    agent:
      python-3.13.15-hd0fdf85_103_cp313.conda: 26e18ba9ffeb63df902ef5bad7307835f3a729b9a490a38586f9adcbc3207c01
      bzip2-1.0.8-h4777abc_10.conda: 24eacc8a20fd7c4616566178562bef7f9344eb4a8700cfc3180fa75a6ff9d39f
      libexpat-2.8.5-h4154aff_0.conda: d155b9ee74abac0865095a66ebb008be967937a6deea6e7666ba01ead4a155fc
      libffi-3.7.0-hdaad0be_1.conda: b1879d78b622c5f4817fd6d77fe7ae3ab7b501542e3c2f4ac77198c54c62c189
      libgcc-16.2.0-h205dda4_7.conda: eae7a3449d5a3b5351c5427137c076cc3fc826645c7bfc42dc10772b783826f1
      liblzma-5.8.3-he30d5cf_1.conda: f760669fd1cea27f689f411c0d5488e26ce50e382c9b63e4ad348f959850124a
      libmpdec-4.0.0-he30d5cf_2.conda: 5d6621a2229777824386164b40c67ff804fe98dd4165354cf73ee73e282a2adf
      libstdcxx-16.2.0-hef695bb_7.conda: b241a3acfa9cdb1359112864a1241225533c92642de3000d52ae65ef5d3a9786
      libuuid-2.42.4-hd6fdeab_0.conda: 4d94770cc7c47eb4a0d7b92f16d7a450506d1a82406d63c987d6208ab2fb8a16
      libzlib-1.3.2-hdc9db2a_3.conda: 76efa6cc9d7e6f5ee3bbca0939f64054af2bdfb3c3632531f8e633cf6c2ea41e
      openssl-3.6.5-he6ad1d5_0.conda: 238136f1df197ecd89bafd728a34d0642176f3170423d13d8276746d675a9485
      noarch/sysroot_linux-aarch64-2.28-h585391f_9.conda: 1bd2db6b2e451247bab103e4a0128cf6c7595dd72cb26d70f7fadd9edd1d1bc3

# Debian packages, for a machine that cannot download the pinned releases. Debian replaces its files, so the pin is the
# suite and the oldest upstream series, and the archive's signature vouches for the bytes.
debian:
  # The first with containerd 2. These builds also run on Debian 12.
  suite: forky
  programs:
    containerd: {package: containerd, series: "2.1", folder: usr/bin}
    cni: {package: containernetworking-plugins, series: "1.9", folder: usr/lib/cni}
    etcd: {package: etcd-server, series: "3.5", folder: usr/bin}
    busybox: {package: busybox-static, series: "1.37", folder: usr/bin}
    # Only on platforms that have no conda bundle of it. A later suite's needs a newer glibc than Debian 12 has.
    runc: {package: runc, series: "1.1", folder: usr/sbin, suite: bookworm}
