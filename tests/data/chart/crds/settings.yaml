apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: allowlists.whole.dra-conformance.test}
spec:
  group: whole.dra-conformance.test
  scope: Namespaced
  names: {kind: AllowList, listKind: AllowLists, plural: allowlists}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
