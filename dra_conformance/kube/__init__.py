"""Access to the Kubernetes API, with objects as plain dicts."""
