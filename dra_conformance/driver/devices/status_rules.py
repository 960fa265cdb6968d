"""Rules for what a driver writes into a claim's status.devices. Each returns what is wrong, as text."""

from dra_conformance.driver.devices.claim_ref import ClaimRef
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
