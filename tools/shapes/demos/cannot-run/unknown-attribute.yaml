apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: unmet}
spec:
  devices:
    requests:
      - name: device
        exactly:
          deviceClassName: shape.dra-conformance.test
          selectors: [{cel: {expression: 'device.attributes["example.test"].model == "next"'}}]
