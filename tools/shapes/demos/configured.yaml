# A configuration for one request, and another in a class of the demo's own. The taint is never set.
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: quiet}
spec:
  config: [{opaque: {driver: shape.dra-conformance.test, parameters: {mode: quiet}}}]
---
apiVersion: resource.k8s.io/v1alpha3
kind: DeviceTaintRule
metadata: {name: evict}
spec:
  deviceSelector: {driver: shape.dra-conformance.test}
  taint: {key: example.test/evict, effect: NoExecute}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: modes}
spec:
  devices:
    requests:
      - {name: fast, exactly: {deviceClassName: shape.dra-conformance.test}}
      - {name: quiet, firstAvailable: [{name: only, deviceClassName: quiet}]}
    config: [{requests: [fast], opaque: {driver: shape.dra-conformance.test, parameters: {mode: fast}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: modes}
spec:
  resourceClaims: [{name: modes, resourceClaimName: modes}]
  containers:
    - {name: fast, image: 127.0.0.1:5000/tools, resources: {claims: [{name: modes, request: fast}]}}
    - {name: quiet, image: 127.0.0.1:5000/tools, resources: {claims: [{name: modes, request: quiet}]}}
