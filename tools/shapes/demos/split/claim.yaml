apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: shared}
spec:
  devices:
    requests: [{name: device, exactly: {deviceClassName: shape.dra-conformance.test}}]
