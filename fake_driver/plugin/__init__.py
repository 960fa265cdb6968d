"""The fake driver's processes, and the services that they offer to the kubelet and the runtime."""
