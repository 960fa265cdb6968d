#!/bin/sh
# Lays out four GPUs for the mock NVML, whose library is the argument. It is for a run's node, never for your host.
set -eu
mock=/var/lib/nvml-mock
root=$mock/driver
# The compute-domain plugin wants at least 570.158.01.
version=570.170.01

# After a reboot the files are still there, and the driver may be using them. Only the GPUs' settings are lost.
if [ -d $root/time-slices ]; then
  echo 0 | tee $root/time-slices/* >/dev/null
  exit
fi

mkdir -p $root/config $root/dev $root/time-slices $root/usr/bin $root/usr/lib64 $mock/sys/bus/pci/devices
cp "$1" $root/usr/lib64/libnvidia-ml.so.$version
ln -s libnvidia-ml.so.$version $root/usr/lib64/libnvidia-ml.so.1
cp "$(dirname "$0")/nvidia-smi" $root/usr/bin

# Linux keeps the majors 60 to 63 for local use, so none of these files opens a real GPU.
printf 'Character devices:\n 61 nvidia-caps-imex-channels\n 62 nvidia-caps\n\nBlock devices:\n' >$mock/proc-devices
mknod -m 666 $root/dev/nvidiactl c 60 255

cat >$root/config/config.yaml <<END
version: "1.0"
system: {driver_version: "$version", cuda_version_major: 12, cuda_version_minor: 8}
device_defaults:
  name: NVIDIA A100-SXM4-40GB
  architecture: ampere
  compute_capability: {major: 8, minor: 0}
  memory: {total_bytes: 42949672960}
devices:
END

for gpu in 0 1 2 3; do
  uuid=GPU-6d6f636b-0000-4000-8000-00000000000$gpu
  address=0000:1$gpu:00.0
  echo "  - {index: $gpu, minor_number: $gpu, uuid: $uuid, pci: {bus_id: '$address'}}" >>$root/config/config.yaml
  mknod -m 666 $root/dev/nvidia$gpu c 60 $gpu
  echo 0 >$root/time-slices/$uuid

  pci=devices/pci0000:00/$address
  mkdir -p $mock/sys/$pci
  ln -s ../../../$pci $mock/sys/bus/pci/devices
  for field in vendor=0x10de device=0x20b0 class=0x030200 numa_node=0 'resource=0x0 0x0 0x0'; do
    echo "${field#*=}" >"$mock/sys/$pci/${field%=*}"
  done
done
