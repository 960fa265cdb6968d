# What a cluster is counted as taking of the machine: inotify instances, and memory in MiB.
# docs/measurements.md has the measurements. On cgroup v2, containerd's shims add an instance for each container.
native:
  control-plane: {inotify: 4, memory: 450}
  node: {inotify: 16, memory: 450}
kind:
  control-plane: {inotify: 40, memory: 800}
  node: {inotify: 24, memory: 500}
