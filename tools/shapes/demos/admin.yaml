# No pod uses it, so it gets one.
apiVersion: resource.k8s.io/v1beta2
kind: ResourceClaimTemplate
metadata: {name: monitor}
spec:
  spec:
    devices:
      requests: [{name: all, exactly: {deviceClassName: shape.dra-conformance.test, allocationMode: All, adminAccess: true}}]
