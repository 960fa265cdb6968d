# The driver for Google's TPUs, on four stand-in chips. Put its program on PATH first.
driver: tpu.google.com
deviceClass: tpu.google.com

launch:
  command:
    - tpu-dra-kubeletplugin
    # Without this it asks a cloud metadata address.
    - --tpu-accelerator=tpu-v4-podslice
    - --tpu-chip-count=4
    - --tpu-topology=2x2x1
  env: {CDI_ROOT: /var/run/cdi}

hooks:
  # In the node's own /tmp and /dev. Each chip is the null device.
  setUp: |
    mkdir -p /tmp/tpu_logs
    for chip in 0 1 2 3; do
      test -e /dev/accel$chip || mknod /dev/accel$chip c 1 3
    done
