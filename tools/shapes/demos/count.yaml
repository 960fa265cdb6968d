# One request for two devices, in an older API version. The request has the name of a device.
apiVersion: resource.k8s.io/v1beta1
kind: ResourceClaimTemplate
metadata: {name: dev}
spec:
  spec:
    devices:
      requests: [{name: dev-1, deviceClassName: shape.dra-conformance.test, count: 2}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: dev}
spec:
  template:
    spec:
      restartPolicy: Never
      resourceClaims: [{name: pair, resourceClaimTemplateName: dev}]
      containers:
        - name: work
          image: dra-conformance.test/busybox:local
          command: [sh, -c, 'test -e /dev/fake-$FAKE_DEVICE && touch /scratch/done']
          env: [{name: PEER, value: dev-0}]
          volumeMounts: [{name: scratch, mountPath: /scratch}]
          resources: {claims: [{name: pair}]}
      volumes: [{name: scratch, emptyDir: {}}]
