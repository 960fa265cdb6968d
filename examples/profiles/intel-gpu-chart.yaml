# Intel's GPU driver from its own chart, with its default values, on the sysfs and devfs of its device-faker.
# Clone intel-resource-drivers-for-kubernetes beside this file, and build kubelet-gpu-plugin and device-faker into
# its bin. It is for the native backend. python3 needs grpcio, as that of dra-conformance's environment has.
driver: gpu.intel.com
deviceClass: gpu.intel.com

launch:
  helm:
    chart: ./intel-resource-drivers-for-kubernetes/charts/intel-gpu-resource-driver
  binaries:
    ghcr.io/intel/intel-resource-drivers-for-kubernetes/intel-gpu-resource-driver:
      - ./intel-resource-drivers-for-kubernetes/bin/kubelet-gpu-plugin
  patches:
    # The chart mounts the node's /sys. The fake /dev keeps its path, which the driver writes into CDI specs.
    - target: {kind: DaemonSet}
      patch: |
        apiVersion: apps/v1
        kind: DaemonSet
        metadata: {name: any}
        spec:
          template:
            spec:
              containers:
                - name: kubelet-plugin
                  env: [{name: DEVFS_ROOT, value: /tmp/intel-gpu/dev}]
                  volumeMounts: [{name: devfs, mountPath: /tmp/intel-gpu/dev}]
              volumes:
                - {name: sysfs, hostPath: {path: /tmp/intel-gpu/sysfs, type: Directory}}
                - {name: devfs, hostPath: {path: /tmp/intel-gpu/dev, type: Directory}}

hooks:
  # In the node's own /tmp. device-faker exits with 0 when it fails, and the driver would then read the real /sys.
  setUp: |
    rm -rf /tmp/intel-gpu
    ./intel-resource-drivers-for-kubernetes/bin/device-faker gpu --template ./intel-gpu/gpus.json \
      --real-devices --target-dir /tmp/intel-gpu
    test -e /tmp/intel-gpu/sysfs/bus/pci/devices/0000:04:00.0/driver
    test -c /tmp/intel-gpu/dev/dri/card1
  breakDevice: touch /run/xpumd-faults/$DEVICE
  healDevice: rm -f /run/xpumd-faults/$DEVICE

standIns:
  # For the class gpu-vfio.intel.com, the driver binds a GPU to another kernel driver.
  - command: [python3, ./intel-gpu/pci_bus.py, /tmp/intel-gpu, ./intel-gpu/gpus.json]
    ready: test -c /tmp/intel-gpu/dev/vfio/vfio
  - command: [python3, ./intel-gpu/xpumd.py, /run/xpumd/intelxpuinfo.sock, ./intel-gpu/gpus.json, /run/xpumd-faults]
    ready: test -S /run/xpumd/intelxpuinfo.sock
