# The fake driver's demo. Its class names no driver, since each run gives the driver another name.
# Its containers name no image, so that no node tries to pull one.
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: fake}
spec: {}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: one-device}
spec:
  spec:
    devices:
      requests: [{name: device, exactly: {deviceClassName: fake}}]
---
apiVersion: v1
kind: Pod
metadata: {name: two-containers}
spec:
  resourceClaims: [{name: shared, resourceClaimTemplateName: one-device}]
  containers:
    - {name: first, resources: {claims: [{name: shared}]}}
    - {name: second, resources: {claims: [{name: shared}]}}
