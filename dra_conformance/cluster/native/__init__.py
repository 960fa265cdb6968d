"""Real Kubernetes binaries as processes in private Linux namespaces.

backend            in the run: writes a plan and starts the janitor
  janitor          root, in the host's namespaces: makes the cgroups, and removes all once the run is gone
    control_plane  PID 1 of the cluster's namespaces: the bridge, etcd and Kubernetes' components
      node         PID 1 of a node's namespaces: containerd, the kubelet and the agent
"""
