"""The opaque configurations that the demos give the driver."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from dra_conformance.driver.demos import forms
from dra_conformance.driver.demos.reading import Demo, demos_of
from dra_conformance.driver.profile.model import LoadedProfile
from dra_conformance.kube.kinds import Object


class Target(NamedTuple):
    """The devices of a request that a configuration is for."""

    device_class: str
    # As in a request. Those of a class that the demos define come first.
    selectors: list[Object]
    # If so, the cluster may lack the class, and the selectors alone say which devices are meant.
    is_class_of_demo: bool


class DemoConfiguration(NamedTuple):
    parameters: Object
    # The name of the first demo that has it.
    demo: str
    targets: list[Target]


def configurations_in_demos(loaded: LoadedProfile, driver: str | None = None) -> list[DemoConfiguration]:
    """Each once, from claims and from the demos' own classes. Nothing says that a device here takes it.

    `driver` is for another driver of the install than the profile's.
    """
    # By their JSON, since for Python 0 equals false.
    found: dict[str, DemoConfiguration] = {}
    for demo in demos_of(loaded):
        for opaque, target in _configured_requests(demo):
            if opaque["driver"] != (driver or loaded.profile.driver):
                continue
            text = json.dumps(opaque["parameters"], sort_keys=True)
            known = found.setdefault(text, DemoConfiguration(opaque["parameters"], demo.name, []))
            if target not in known.targets:
                known.targets.append(target)
    return list(found.values())


def applies_to(entry: Object, request: str) -> bool:
    """`entry` is a configuration, and `request` is main/sub for a subrequest."""
    return not entry.get("requests") or bool({request, request.partition("/")[0]} & set(entry["requests"]))


def _configured_requests(demo: Demo) -> Iterator[tuple[Object, Target]]:
    classes = {forms.name_of(one): one["spec"] for one in demo.classes}
    for devices in (forms.claim_spec(claim)["devices"] for claim in demo.claims):
        for name, part in forms.named_requests(devices["requests"]):
            own_class = classes.get(part["deviceClassName"], {})
            selectors = [*own_class.get("selectors", []), *part.get("selectors", [])]
            target = Target(part["deviceClassName"], selectors, part["deviceClassName"] in classes)
            entries = [*own_class.get("config", []), *devices.get("config", [])]
            yield from ((entry["opaque"], target) for entry in entries if applies_to(entry, name))
