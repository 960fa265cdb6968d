# Flags of the native backend's control plane. Paths, addresses and feature gates are added per cluster.

etcd:
  # Loopback of the control plane's own network namespace: neither the host nor a node can reach it.
  listen-client-urls: http://127.0.0.1:2379
  advertise-client-urls: http://127.0.0.1:2379
  # One member, whose data dies with the cluster.
  unsafe-no-fsync: "true"
  backend-batch-interval: 5s
  heartbeat-interval: 50
  election-timeout: 250

kube-apiserver:
  etcd-servers: http://127.0.0.1:2379
  authorization-mode: Node,RBAC
  enable-admission-plugins: NodeRestriction
  anonymous-auth: "false"
  allow-privileged: "true"
  service-account-issuer: https://kubernetes.default.svc
  kubelet-preferred-address-types: InternalIP
  enable-priority-and-fairness: "false"
  profiling: "false"
  # With the stock 1, the allocation suite would spend a third of its time removing worlds.
  delete-collection-workers: 8
  # It calls a webhook's pod itself, and leaves port 443 of a Service's address to that Service.
  enable-aggregator-routing: "true"
  permit-port-sharing: "true"

kube-scheduler:
  leader-elect: "false"
  secure-port: 0
  # At the stock 50, the allocation suite would spend most of its time waiting for the scheduler's writes.
  kube-api-qps: 1000
  kube-api-burst: 1000
  v: 2

kube-controller-manager:
  leader-elect: "false"
  secure-port: 0
  # Many checks share one controller manager; at the stock 20 they would queue behind each other's clean-up.
  kube-api-qps: 200
  kube-api-burst: 400
  # A new node keeps its not-ready taint until the next look, which is 5 s away by default.
  node-monitor-period: 500ms
  v: 2
