# Idle pods that take the room of the published image's kindnet and CoreDNS. The node's boot script sets the pods'
# network up.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: in-place-of-kindnet, namespace: kube-system}
spec:
  selector: {matchLabels: {in-place-of: kindnet}}
  template:
    metadata: {labels: {in-place-of: kindnet}}
    spec:
      hostNetwork: true
      nodeSelector: {kubernetes.io/os: linux}
      priorityClassName: system-node-critical
      tolerations: [{operator: Exists}]
      containers:
        - name: idle
          image: dra-conformance.test/pause:local
          resources: {limits: {cpu: 100m, memory: 50Mi}}
---
# CoreDNS lands on whichever node is ready first. These land on a worker, where they are in a check's way.
apiVersion: apps/v1
kind: Deployment
metadata: {name: in-place-of-coredns, namespace: kube-system}
spec:
  replicas: 2
  selector: {matchLabels: {in-place-of: coredns}}
  template:
    metadata: {labels: {in-place-of: coredns}}
    spec:
      priorityClassName: system-cluster-critical
      containers:
        - name: idle
          image: dra-conformance.test/pause:local
          resources: {requests: {cpu: 100m, memory: 70Mi}, limits: {memory: 170Mi}}
