# Intel's GPU driver, on the sysfs and devfs of its own device-faker.
# Put the driver on PATH first, and device-faker beside this file.
driver: gpu.intel.com
deviceClass: gpu.intel.com

launch:
  command: [kubelet-gpu-plugin, --healthcheck-port=-1]
  # Without these trees it reads the real /sys.
  env: {SYSFS_ROOT: /tmp/intel-gpu/sysfs, DEVFS_ROOT: /tmp/intel-gpu/dev}

hooks:
  # In the node's own /tmp. The template has two GPUs, and each is the null device.
  setUp: |
    rm -rf /tmp/intel-gpu
    template=$(./device-faker gpu --new-template)
    ./device-faker gpu --template "${template##* }" --real-devices --target-dir /tmp/intel-gpu
    # It exits with 0 when it fails.
    test -d /tmp/intel-gpu/sysfs/bus/pci && test -c /tmp/intel-gpu/dev/dri/card0
