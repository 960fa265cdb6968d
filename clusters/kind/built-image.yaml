# Added to the definition when the node image is the one that `images build` makes.
kubeadmConfigPatches:
  - |
    kind: InitConfiguration
    # Debian has no CoreDNS. default-cni.yaml has pods in its place.
    skipPhases: [preflight, addon/coredns]
  - |
    kind: ClusterConfiguration
    etcd:
      # The name under which the image has its etcd. kubeadm then also passes flags that 3.5 knows.
      local: {imageTag: 3.5.16-0}
  - |
    kind: KubeletConfiguration
    # Lowering it takes CAP_SYS_RESOURCE, which an engine inside a container often lacks.
    oomScoreAdj: 0
