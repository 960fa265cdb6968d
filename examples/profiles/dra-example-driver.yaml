# The Kubernetes example driver. Put its program on PATH first.
driver: gpu.example.com
deviceClass: gpu.example.com

launch:
  command: [dra-example-kubeletplugin, --num-devices=8]
  # As in its chart. The program's own default, /etc/cdi, would hide what a reboot does to its specs.
  env: {CDI_ROOT: /var/run/cdi}

configs:
  valid:
    - apiVersion: gpu.resource.example.com/v1alpha1
      kind: GpuConfig
      sharing: {strategy: TimeSlicing, timeSlicingConfig: {interval: Long}}
    - apiVersion: gpu.resource.example.com/v1alpha1
      kind: GpuConfig
      sharing: {strategy: SpacePartitioning, spacePartitioningConfig: {partitionCount: 4}}
  invalid:
    - apiVersion: gpu.resource.example.com/v1alpha1
      kind: GpuConfig
      sharing: {strategy: TakingTurns}
  expectations:
    - parameters:
        apiVersion: gpu.resource.example.com/v1alpha1
        kind: GpuConfig
        sharing: {strategy: TimeSlicing, timeSlicingConfig: {interval: Short}}
      inContainer: env | grep -q _TIMESLICE_INTERVAL=Short
