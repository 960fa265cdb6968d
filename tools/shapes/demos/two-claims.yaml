# Two claims in one pod, which its containers name in every way. It asks for more than a check's namespace allows.
apiVersion: v1
kind: Namespace
metadata: {name: kube-system}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: one, namespace: kube-system}
spec:
  spec:
    devices:
      requests: [{name: dev-0, exactly: {deviceClassName: shape.dra-conformance.test}}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: fake, namespace: kube-system}
spec:
  selector: {matchLabels: {app: fake}}
  template:
    metadata: {labels: {app: fake}}
    spec:
      hostPID: true
      priorityClassName: system-node-critical
      serviceAccountName: nobody
      resourceClaims:
        - {name: left, resourceClaimTemplateName: one}
        - {name: right, resourceClaimTemplateName: one}
      initContainers:
        - {name: first, image: 127.0.0.1:5000/tools, command: [set-up], resources: {claims: [{name: right}]}}
      containers:
        - name: both
          image: 127.0.0.1:5000/tools
          env: [{name: PEER, value: dev-0}]
          securityContext: {privileged: true}
          readinessProbe: {exec: {command: [is-ready]}}
          volumeMounts: [{name: dev, mountPath: /dev}]
          resources: {claims: [{name: left}, {name: right}]}
        - {name: left, image: 127.0.0.1:5000/tools, env: [{name: PEER, value: dev-1}], resources: {claims: [{name: left}]}}
        - {name: right, image: 127.0.0.1:5000/tools, securityContext: {runAsUser: 1000}, resources: {claims: [{name: right}]}}
        - {name: neither, image: 127.0.0.1:5000/tools, resources: null}
      volumes: [{name: dev, hostPath: {path: /dev}}]
