# What `audit` and `reap` need. Bind the reaper's role with a RoleBinding to keep it to one namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: dra-conformance-audit}
rules:
  - {apiGroups: [""], resources: [pods, events, nodes], verbs: [list]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims, resourceslices, devicetaintrules], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: dra-conformance-reap}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list, delete]}
  - {apiGroups: [""], resources: [namespaces], verbs: [get]}
