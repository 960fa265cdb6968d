# What the API server of a cluster that the run starts logs: the driver's refused writes, and the rights that it uses.
# No rule logs an object: a claim's configuration may hold a secret. A refusal's message is part of the metadata.
apiVersion: audit.k8s.io/v1
kind: Policy
# A watch is logged as it starts, since it may never end.
omitStages: [RequestReceived]
rules:
  # These go through every resource. Their group cannot be left out, since some drivers live in kube-system.
  - level: None
    users:
      - system:serviceaccount:kube-system:generic-garbage-collector
      - system:serviceaccount:kube-system:namespace-controller
      - system:serviceaccount:kube-system:resourcequota-controller
  # A driver in a pod.
  - level: Metadata
    userGroups: [system:serviceaccounts]
    verbs: &writes [create, update, patch, delete, deletecollection]
  # Not the reads of the node agents on kind, whose fake drivers poll.
  - level: None
    userGroups: [system:serviceaccounts:dra-agent-of-kind]
  - level: Metadata
    userGroups: [system:serviceaccounts]
  # A driver that is a program on a native node.
  - level: Metadata
    verbs: *writes
    users: [dra-conformance-node]
  # Everybody's, to know when a claim was deallocated.
  - level: Metadata
    verbs: *writes
    resources: [{group: resource.k8s.io, resources: [resourceclaims/status]}]
