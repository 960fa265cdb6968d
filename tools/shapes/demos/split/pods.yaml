# Two pods share the claim of the file beside this one.
apiVersion: apps/v1
kind: Deployment
metadata: {name: a}
spec:
  replicas: 2
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec:
      resourceClaims: [{name: shared, resourceClaimName: shared}]
      containers: [{name: main, image: 127.0.0.1:5000/tools, resources: {claims: [{name: shared}]}}]
