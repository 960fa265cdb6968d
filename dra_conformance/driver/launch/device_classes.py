"""The DeviceClasses that a driver is judged on, and the driver that each selects."""

import re

from dra_conformance.driver.launch.objects import InstalledObjects
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.errors import UsageError
from dra_conformance.kube import kinds
from dra_conformance.kube.kinds import Object

_DRIVER_IN_CEL = re.compile(r"""device\.driver\s*==\s*(["'])([^"']+)\1""")


def driver_of(device_class: Object) -> str | None:
    """The one that its selectors name."""
    selectors = (device_class.get("spec") or {}).get("selectors") or []
    named = (_DRIVER_IN_CEL.search((one.get("cel") or {}).get("expression", "")) for one in selectors)
    return next((found[2] for found in named if found), None)


def drivers_by_class(client: NodeClient, installed: InstalledObjects) -> dict[str, str]:
    """The profile's class, and then its other ones, or else those that the launch has made."""
    profile = client.loaded.profile
    drivers = {profile.device_class: profile.driver}
    if profile.other_device_classes is None:
        made = sorted(installed.present(kinds.DEVICE_CLASS), key=lambda found: found["metadata"]["name"])
        return drivers | {one["metadata"]["name"]: driver_of(one) or profile.driver for one in made} | drivers
    for other in profile.other_device_classes:
        found = client.api.get(kinds.DEVICE_CLASS, other.name) or {}
        drivers[other.name] = other.driver or driver_of(found) or profile.driver
    return drivers


def drivers_of_install(client: NodeClient, installed: InstalledObjects) -> set[str]:
    """Those that may register, judged or not. Classes that never name the profile's driver vouch for no other."""
    selected = set(filter(None, map(driver_of, installed.present(kinds.DEVICE_CLASS))))
    judged = set(drivers_by_class(client, installed).values())
    return judged | selected if client.loaded.profile.driver in selected else judged


def create_missing(client: NodeClient, installed: InstalledObjects) -> None:
    profile = client.loaded.profile
    others = {other.name: other.driver for other in profile.other_device_classes or []}
    for name, driver in ({profile.device_class: profile.driver} | others).items():
        if client.api.get(kinds.DEVICE_CLASS, name) is None:
            if driver is None:
                raise UsageError(
                    f"The cluster has no DeviceClass {name}, which otherDeviceClasses names. "
                    "To have it created, give its `driver`."
                )
            selectors = [{"cel": {"expression": f'device.driver == "{driver}"'}}]
            installed.apply([kinds.DEVICE_CLASS.new(name, spec={"selectors": selectors})], "")
