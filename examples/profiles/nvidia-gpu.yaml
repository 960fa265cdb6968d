# NVIDIA's driver, from its own chart, on the mock NVML of NVIDIA/k8s-test-infra. Put these beside this file:
# - a checkout of dra-driver-nvidia-gpu, after `make cmds`;
# - nvidia-cdi-hook, from NVIDIA/nvidia-container-toolkit;
# - libnvidia-ml.so, from `make -C pkg/gpu/mocknvml` in NVIDIA/k8s-test-infra.
driver: gpu.nvidia.com
deviceClass: gpu.nvidia.com
# The mock has no MIG or VFIO devices, and a claim of a compute domain must name a ComputeDomain's UID.
otherDeviceClasses: []
nodeLabels: {nvidia.com/gpu.present: "true"}

launch:
  helm:
    chart: ./dra-driver-nvidia-gpu/deployments/helm/dra-driver-nvidia-gpu
    values:
      gpuResourcesEnabledOverride: true
      nvidiaDriverRoot: /var/lib/nvml-mock/driver
      # Without this the compute-domain plugin unmounts whatever is under /proc/driver/nvidia.
      altProcDevices: /var/lib/nvml-mock/proc-devices
      featureGates: {TimeSlicingSettings: true}
  patches:
    # The driver has no setting for another /sys. It tells a reboot by the boot id, which changes only in the node's /proc.
    - target: {kind: DaemonSet}
      patch: |
        apiVersion: apps/v1
        kind: DaemonSet
        metadata: {name: any}
        spec:
          template:
            spec:
              volumes:
                - {name: sysfs, hostPath: {path: /var/lib/nvml-mock/sys, type: Directory}}
                - {name: procfs, hostPath: {path: /proc}}
              containers:
                - {name: gpus, volumeMounts: [{name: sysfs, mountPath: /sys}, {name: procfs, mountPath: /proc}]}
                - {name: compute-domains, volumeMounts: [{name: sysfs, mountPath: /sys}]}
  binaries:
    registry.k8s.io/dra-driver-nvidia/dra-driver-nvidia-gpu:
      - ./dra-driver-nvidia-gpu/gpu-kubelet-plugin
      - ./dra-driver-nvidia-gpu/compute-domain-kubelet-plugin
      - ./dra-driver-nvidia-gpu/compute-domain-controller
      - ./dra-driver-nvidia-gpu/hack/kubelet-plugin-prestart.sh
      - ./dra-driver-nvidia-gpu/templates:/templates
      - ./nvidia-cdi-hook:/usr/bin/
      - /bin/bash

hooks:
  setUp: ./nvidia-gpu/set-up.sh ./libnvidia-ml.so
  inspect: grep -r . /var/lib/nvml-mock/driver/time-slices | sort

# The others need MIG, VFIO or NVIDIA's MPS daemon, or name an attribute or a class that the driver no longer has.
demos:
  - ./dra-driver-nvidia-gpu/demo/specs/quickstart/v1/gpu-test1.yaml
  - ./dra-driver-nvidia-gpu/demo/specs/quickstart/v1/gpu-test2.yaml
  - ./dra-driver-nvidia-gpu/demo/specs/quickstart/v1/gpu-test3.yaml
  - ./dra-driver-nvidia-gpu/demo/specs/extended-resources/gpu-full.yaml

configs:
  valid:
    - apiVersion: resource.nvidia.com/v1beta1
      kind: GpuConfig
      sharing: {strategy: TimeSlicing, timeSlicingConfig: {interval: Long}}
    - apiVersion: resource.nvidia.com/v1beta1
      kind: GpuConfig
      sharing: {strategy: TimeSlicing, timeSlicingConfig: {interval: Short}}
  invalid:
    - apiVersion: resource.nvidia.com/v1beta1
      kind: GpuConfig
      sharing: {strategy: TimeSlicing, timeSlicingConfig: {interval: Endless}}
  expectations:
    - parameters:
        apiVersion: resource.nvidia.com/v1beta1
        kind: GpuConfig
        sharing: {strategy: TimeSlicing, timeSlicingConfig: {interval: Medium}}
      onNode: grep -qx 2 /var/lib/nvml-mock/driver/time-slices/GPU-*${DEVICE#gpu-}
