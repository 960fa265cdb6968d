# Its device is delivered, and its command fails for a reason of its own.
apiVersion: v1
kind: Pod
metadata: {name: failing}
spec:
  resourceClaims: [{name: shared, resourceClaimName: shared}]
  initContainers: [{name: first, image: dra-conformance.test/busybox:local, command: [sh, -c, exit 3]}]
  containers: [{name: main, image: 127.0.0.1:5000/tools, resources: {claims: [{name: shared}]}}]
