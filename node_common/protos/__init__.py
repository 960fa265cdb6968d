"""Wire formats of the kubelet plugin APIs. `make protos` regenerates the Python files."""
