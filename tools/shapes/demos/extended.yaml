apiVersion: apps/v1
kind: StatefulSet
metadata: {name: extended}
spec:
  replicas: 2
  selector: {matchLabels: {app: extended}}
  template:
    metadata: {labels: {app: extended}}
    spec:
      containers:
        - name: main
          image: 127.0.0.1:5000/tools
          resources: {limits: {deviceclass.resource.kubernetes.io/shape.dra-conformance.test: 1}}
