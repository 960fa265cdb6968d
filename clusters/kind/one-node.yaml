# A cluster with one node for the checks. The control plane has a container of its own, so that a reboot of the node
# leaves the API server, the scheduler and the controllers running, as it does in production.
# Feature gates, API groups and a check's settings are added per cluster.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
nodes:
  - role: control-plane
  - role: worker

containerdConfigPatches:
  # Both are on by default from containerd 2.
  - |
    [plugins."io.containerd.grpc.v1.cri"]
      enable_cdi = true
    [plugins."io.containerd.nri.v1.nri"]
      disable = false

kubeadmConfigPatches:
  - |
    kind: KubeletConfiguration
    nodeStatusReportFrequency: 5m
    failCgroupV1: false
    logging: {verbosity: 2}
  - |
    kind: ClusterConfiguration
    etcd:
      local:
        # One member, whose data dies with the cluster.
        extraArgs: {unsafe-no-fsync: "true"}
    apiServer:
      extraArgs: {enable-priority-and-fairness: "false", delete-collection-workers: "8"}
    scheduler:
      # At the stock 50 requests a second, the allocation suite would mostly wait for the scheduler's writes.
      extraArgs: {leader-elect: "false", kube-api-qps: "1000", kube-api-burst: "1000", v: "2"}
    controllerManager:
      extraArgs:
        leader-elect: "false"
        # Many checks share one controller manager; at the stock 20 they would queue behind each other's clean-up.
        kube-api-qps: "200"
        kube-api-burst: "400"
        node-monitor-period: 500ms
        v: "2"
