# What a run on an existing cluster needs. The harness asks for each of these before it makes anything, but for
# `watch`: without that, waits poll and can miss a short-lived state, and the timeline has no pods.
# Whoever holds this role can run privileged pods, and so is root on every node.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: dra-conformance
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [namespaces], verbs: [get, list, create, delete]}
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [get, create]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [deployments, daemonsets], verbs: [get, create, delete, deletecollection]}
  - {apiGroups: [batch], resources: [jobs], verbs: [get, create, delete, deletecollection]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, patch]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles, clusterrolebindings], verbs: [list, create, delete]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get, list, watch, create, patch, delete, deletecollection]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims/status], verbs: [patch, update]}
  # From Kubernetes 1.36.
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims/binding], verbs: [patch]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims/driver], verbs: ["associated-node:update", "arbitrary-node:patch"]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaimtemplates], verbs: [create]}
  - {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [list, watch, create, update, delete]}
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses, devicetaintrules], verbs: [get, list, create, delete]}
  # Only OpenShift has this, so a run does not ask for it first.
  - {apiGroups: [security.openshift.io], resources: [securitycontextconstraints], resourceNames: [privileged], verbs: [use]}
---
# Optional: reading feature gates and the kubelet's pace. Checks that rest on what cannot be read are skipped.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: dra-conformance-discovery
rules:
  - {apiGroups: [""], resources: [nodes/proxy], verbs: [get]}
  - {nonResourceURLs: [/metrics], verbs: [get]}
---
# Optional: acting as other clients do. Checks that need it are skipped without it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: dra-conformance-other-clients
rules:
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  - {apiGroups: [""], resources: [serviceaccounts], resourceNames: [driver], verbs: [impersonate]}
  - {apiGroups: [authentication.k8s.io], resources: [userextras/authentication.kubernetes.io/node-name], verbs: [impersonate]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims/driver], verbs: ["associated-node:patch"]}
