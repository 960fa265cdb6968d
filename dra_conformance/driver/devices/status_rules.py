"""Rules for what a driver writes into a claim's status.devices. Each returns what is wrong, as text."""

import json
from collections import Counter
from collections.abc import Collection, Iterator

from dra_conformance.driver.devices.claim_ref import ClaimRef
from dra_conformance.driver.devices.container_edits import Edit, devices_named
from dra_conformance.kube.kinds import Object


def _key(entry: Object) -> tuple[str, str, str | None]:
    return entry["pool"], entry["device"], entry.get("shareID")


def incomplete(claim: ClaimRef, entries: list[Object]) -> list[str]:
    """Of a claim whose pod runs."""
    written = set(map(_key, entries))
    problems = [f"{result['device']} has no entry" for result in claim.results if _key(result) not in written]
    return problems + [
        f"{entry['device']} has Ready={condition['status']}: {condition.get('message', '')}"
        for entry in entries
        for condition in entry.get("conditions") or []
        if condition["type"] == "Ready" and condition["status"] != "True"
    ]


def untrue_network_data(entries: list[Object], links: dict[str, str], *, delivers_links: bool) -> list[str]:
    """`links` has the pod's addresses, by name. A device that is passed through whole has no link there."""
    problems = []
    for entry in entries:
        network = entry.get("networkData") or {}
        name, address = network.get("interfaceName"), network.get("hardwareAddress")
        if name and name not in links and delivers_links:
            problems.append(f"{entry['device']} has the interfaceName {name}, and the pod has {', '.join(links)}")
        elif name in links and address and address.lower() != links[name].lower():
            problems.append(f"{entry['device']} has the hardwareAddress {address}, and the pod's {name} {links[name]}")
    return problems


def lacking(entries: list[Object], earlier: list[Object]) -> list[str]:
    """The devices may be others, so only the sorts of thing are compared."""
    now, then = (Counter(part for entry in some for part in _parts(entry)) for some in (entries, earlier))
    return [f"it lacks {part}, which it had for the first pod" for part in then - now]


def naming(entries: list[Object], gone: Collection[str]) -> list[str]:
    """`gone` has names and UIDs. One that is part of the entry's own name, as a partition's parent is, may stay."""
    # The link's name in the pod may be that of another device on the node.
    entries = [entry | {"networkData": (entry.get("networkData") or {}) | {"interfaceName": ""}} for entry in entries]
    return [
        f"the entry of {entry['device']} still names {name}"
        for entry in entries
        for name in sorted(
            devices_named([Edit("", json.dumps(entry))], gone) - devices_named([Edit("", entry["device"])], gone)
        )
    ]


def signs_of_use(entries: list[Object], unused: list[Object]) -> list[str]:
    """What the entries of an `unused` claim have too comes with the allocation, and stays true as long."""
    signs = {"Ready=True", "networkData.ips"} - {part for entry in unused for part in _parts(entry)}
    return [f"{entry['device']} still has {part}" for entry in entries for part in _parts(entry) if part in signs]


def _parts(entry: Object) -> Iterator[str]:
    yield "an entry"
    yield from ["data"] * bool(entry.get("data"))
    yield from (f"networkData.{name}" for name, value in (entry.get("networkData") or {}).items() if value)
    yield from (f"{one['type']}=True" for one in entry.get("conditions") or [] if one["status"] == "True")
