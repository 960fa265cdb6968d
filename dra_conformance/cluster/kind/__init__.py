"""The kind backend: each node is a container of Docker or Podman."""
