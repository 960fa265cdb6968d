# A controller for the driver of manifests.yaml, under its own RBAC.
apiVersion: v1
kind: ServiceAccount
metadata: {name: fake-controller}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: fake-controller}
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [create, delete]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [list, watch, update]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims/status], verbs: [patch]}
  # From Kubernetes 1.36.
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims/driver], verbs: ["arbitrary-node:patch"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: fake-controller}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fake-controller}
subjects: [{kind: ServiceAccount, name: fake-controller, namespace: dra-driver}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: fake-controller}
spec:
  selector: {matchLabels: {app: fake-controller}}
  template:
    metadata: {labels: {app: fake-controller}}
    spec:
      serviceAccountName: fake-controller
      containers:
        - name: controller
          image: $(FAKE_DRIVER_IMAGE)
          imagePullPolicy: IfNotPresent
          command: [python, -m, fake_driver, control, --name=packaged.dra-conformance.test]
