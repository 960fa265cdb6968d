"""Access to the Kubernetes API as plain dicts, object builders, and waiting."""
