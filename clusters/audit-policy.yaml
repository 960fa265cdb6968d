# What the API server of a cluster that the run starts logs, so that a refused write can be put on whoever made it.
# No rule logs an object: a claim's configuration may hold a secret. A refusal's message is part of the metadata.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived, ResponseStarted]
rules:
  # A driver in a pod, and one that is a program on a native node.
  - level: Metadata
    verbs: &writes [create, update, patch, delete, deletecollection]
    userGroups: [system:serviceaccounts]
  - level: Metadata
    verbs: *writes
    users: [dra-conformance-node]
  # Everybody's, to know when a claim was deallocated.
  - level: Metadata
    verbs: *writes
    resources: [{group: resource.k8s.io, resources: [resourceclaims/status]}]
