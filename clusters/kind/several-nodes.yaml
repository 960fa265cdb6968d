# Laid over one-node.yaml. The last entry is repeated for as many nodes as a check asks.
nodes:
  - role: control-plane
  - role: worker
  - role: worker
