# Added to the definition when the node image is the one that `images build` makes.
kubeadmConfigPatches:
  - |
    kind: InitConfiguration
    # Debian has no CoreDNS.
    skipPhases: [preflight, addon/coredns]
  - |
    kind: ClusterConfiguration
    etcd:
      # Debian's. Without this, kubeadm passes flags that only 3.6 knows.
      local: {imageTag: 3.5.16-0}
  - |
    kind: KubeletConfiguration
    # The node has a cgroup namespace, so its root is already its own.
    cgroupRoot: /
    # Lowering it takes CAP_SYS_RESOURCE, which an engine inside a container often lacks.
    oomScoreAdj: 0
