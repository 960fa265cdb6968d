apiVersion: v1
kind: Pod
metadata: {name: elsewhere}
spec:
  nodeSelector: {example.test/accelerator: next}
  resourceClaims: [{name: shared, resourceClaimName: shared}]
  containers: [{name: main, image: 127.0.0.1:5000/tools, resources: {claims: [{name: shared}]}}]
