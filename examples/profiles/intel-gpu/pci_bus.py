"""Plays the kernel's PCI bus in a tree of device-faker, where `bind` and `unbind` are plain files.

Usage: pci_bus.py TREE TEMPLATE. A GPU always gets the names that its entry in the template has.
"""

import json
import os
import shutil
import stat
import sys
import time
from pathlib import Path

Gpu = dict[str, str]

TREE = Path(sys.argv[1])
SYS, DEV = TREE / "sysfs", TREE / "dev"
DRIVERS = SYS / "bus/pci/drivers"
GPUS: list[Gpu] = list(json.loads(Path(sys.argv[2]).read_text()).values())
NULL_DEVICE = os.makedev(1, 3)


def folder_of(gpu: Gpu) -> Path:
    return (SYS / "bus/pci/devices" / gpu["pciaddress"]).resolve()


def made_by(driver: str, gpu: Gpu) -> tuple[list[Path], list[Path], dict[Path, Path]]:
    """The folders, the device files, and the links with their targets that a GPU has while it is bound to that."""
    pci, address = folder_of(gpu), gpu["pciaddress"]
    if "vfio" in driver:
        folders = [pci / "vfio-dev" / gpu["vfiodevice"]]
        devices = [DEV / "vfio" / gpu["iommugroup"], DEV / "vfio/devices" / gpu["vfiodevice"]]
        links = {pci / "iommu_group": SYS / "kernel/iommu_groups" / gpu["iommugroup"]}
    else:
        names = {"card": gpu["cardname"], "render": gpu["renderdname"]}
        folders = [pci / "drm" / name for name in names.values()]
        devices = [DEV / "dri" / name for name in names.values()]
        links = {DEV / f"dri/by-path/pci-{address}-{role}": DEV / "dri" / name for role, name in names.items()}
        links[SYS / "class/drm" / gpu["cardname"]] = folders[0]
    return folders, devices, links | {DRIVERS / driver / address: pci, pci / "driver": DRIVERS / driver}


def bind(driver: str, gpu: Gpu) -> None:
    if (folder_of(gpu) / "driver").is_symlink():
        return
    folders, devices, links = made_by(driver, gpu)
    for folder in folders:
        folder.mkdir(parents=True, exist_ok=True)
    for device in devices:
        make_device(device)
    for link, target in links.items():
        link.unlink(missing_ok=True)
        link.symlink_to(os.path.relpath(target, link.parent))


def unbind(driver: str, gpu: Gpu) -> None:
    if not (DRIVERS / driver / gpu["pciaddress"]).is_symlink():
        return
    folders, devices, links = made_by(driver, gpu)
    for path in (*links, *devices):
        path.unlink(missing_ok=True)
    shutil.rmtree(folders[0].parent)


def make_device(path: Path) -> None:
    if not path.exists():
        os.mknod(path, stat.S_IFCHR | 0o666, NULL_DEVICE)


def take_writes(file: Path) -> str:
    """The driver appends, so the file starts empty for its next write."""
    if written := file.read_text():
        file.write_text("")
    return written


def main() -> None:
    make_device(DEV / "vfio/vfio")
    while True:
        for action in (unbind, bind):
            for file in DRIVERS.glob(f"*/{action.__name__}"):
                written = take_writes(file)
                for gpu in (gpu for gpu in GPUS if gpu["pciaddress"] in written):
                    action(file.parent.name, gpu)
                    print(action.__name__, file.parent.name, gpu["pciaddress"], flush=True)
        # The driver gives the kernel one second.
        time.sleep(0.05)


main()
