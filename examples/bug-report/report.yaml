# As a bug report would have it: for a kind cluster, and with no driver.
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: gpu.example.com}
spec: {selectors: [{cel: {expression: device.driver == "gpu.example.com"}}]}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: kind-worker-gpus}
spec:
  driver: gpu.example.com
  nodeName: kind-worker
  pool: {name: kind-worker, generation: 1, resourceSliceCount: 1}
  devices: [{name: gpu-0}, {name: gpu-1}, {name: gpu-2}]
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: gpus}
spec:
  devices:
    requests:
      - name: gpus
        firstAvailable:
          - {name: none, deviceClassName: gpu.example.com, selectors: [{cel: {expression: "false"}}]}
          - {name: all, deviceClassName: gpu.example.com, allocationMode: All}
---
apiVersion: v1
kind: Pod
metadata: {name: user}
spec:
  containers: [{name: ctr, image: "ubuntu:24.04", resources: {claims: [{name: gpus}]}}]
  resourceClaims: [{name: gpus, resourceClaimName: gpus}]
