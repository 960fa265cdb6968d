# The fake driver packaged as a vendor would package theirs: a DaemonSet under its own RBAC.
apiVersion: v1
kind: ServiceAccount
metadata: {name: fake-driver}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: fake-driver}
rules:
  - {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [list, create, update, delete]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: fake-driver}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fake-driver}
subjects: [{kind: ServiceAccount, name: fake-driver, namespace: dra-driver}]
---
# RBAC cannot keep a pod to the ResourceSlices of its own node. Its token names the node, so a policy can.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: fake-driver}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [resource.k8s.io]
        apiVersions: ["*"]
        resources: [resourceslices]
        operations: [CREATE, UPDATE, DELETE]
  matchConditions:
    - name: plugin
      expression: request.userInfo.username == "system:serviceaccount:dra-driver:fake-driver"
  validations:
    - message: The plugin writes only the ResourceSlices of its own node.
      expression: >-
        (object == null ? oldObject : object).spec.?nodeName.orValue("")
        in request.userInfo.extra["authentication.kubernetes.io/node-name"]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: fake-driver}
spec: {policyName: fake-driver, validationActions: [Deny]}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: fake-driver}
spec:
  selector: {matchLabels: {app: fake-driver}}
  template:
    metadata: {labels: {app: fake-driver}}
    spec:
      serviceAccountName: fake-driver
      containers:
        - name: plugin
          image: $(FAKE_DRIVER_IMAGE)
          imagePullPolicy: IfNotPresent
          command: [python, -m, fake_driver, serve, --name=packaged.dra-conformance.test]
          env: [{name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
          volumeMounts:
            - {name: plugins, mountPath: /var/lib/kubelet/plugins}
            - {name: registry, mountPath: /var/lib/kubelet/plugins_registry}
            - {name: cdi, mountPath: /var/run/cdi}
      volumes:
        - {name: plugins, hostPath: {path: /var/lib/kubelet/plugins}}
        - {name: registry, hostPath: {path: /var/lib/kubelet/plugins_registry}}
        - {name: cdi, hostPath: {path: /var/run/cdi, type: DirectoryOrCreate}}
