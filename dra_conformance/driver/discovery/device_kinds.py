"""Finds the kinds of device in a DeviceClass: the groups of like devices that it selects."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, zip_longest

from dra_conformance.driver.calls.claims import Claims
from dra_conformance.driver.devices import traits
from dra_conformance.driver.devices.claim_ref import DeviceId
from dra_conformance.driver.devices.inventory import Inventory
from dra_conformance.driver.devices.selectors import selector_for
from dra_conformance.driver.devices.traits import Traits
from dra_conformance.driver.discovered import DeviceKind, Discovered
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.kube.kinds import Object
from dra_conformance.skips import CannotApply, SkipKind
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import WaitTimeout

Groups = dict[Traits, list[DeviceId]]


def of_class(client: NodeClient, inventory: Inventory, claims: Claims, found: Discovered) -> list[DeviceKind]:
    """At least one, which may have no devices. `found` is what discovery knows of the class so far."""
    profile = client.profile
    with suppress(WaitTimeout):
        inventory.wait_until_published(Deadline.DRIVER_REACTION)
    devices = inventory.devices()
    detail = traits.fitting_detail(devices)
    groups = traits.grouped(devices, detail)

    def kind(words: str, count: int, group: Traits | None = None) -> DeviceKind:
        name = profile.device_class + f" ({words})" * bool(words)
        return DeviceKind(name, profile.driver, profile.device_class, count, Discovered(traits=group, detail=detail))

    if found.fit and (len(groups) == 1 or found.claim_devices > 1):
        return [kind("", len(devices))]
    selected = list(_selected(client.name, claims, devices, groups))
    if not (selected or found.fit):
        nothing = kind("", 0)
        nothing.leave_out(None, "the scheduler gives its claims no device on the node")
        return [nothing]
    together = sorted(chain.from_iterable(selected))
    # A claim for several devices may be one that the driver serves only as it is.
    if len(together) < 2 or len(together) > len(selected):
        return [kind("", sum(len(groups[group]) for group in together))]
    kinds = [kind(traits.in_words(group, together), len(groups[group]), group) for group in together]
    for surplus in kinds[traits.MOST_GROUPS :]:
        surplus.leave_out(None, f"the class has more than {traits.MOST_GROUPS} kinds")
    return kinds


def selector_of(found: Discovered, driver: str, devices: dict[DeviceId, Object]) -> str:
    """For a kind's claims. It is made anew on each cluster, where serial numbers may differ."""
    if not (members := sorted(name for name, device in devices.items() if found.is_own(device))):
        raise CannotApply(SkipKind.UNVERIFIABLE, "no device is published any more as those of this kind were")
    return selector_for(driver, members, devices, found.changing_attributes)


def _selected(driver: str, claims: Claims, devices: dict[DeviceId, Object], groups: Groups) -> Iterator[set[Traits]]:
    """The groups in each claim that was allocated. Only the scheduler can evaluate the class's selectors.

    Each claim is for any group that is left, since a refusal takes time.
    """
    left = dict(groups)
    while left:
        wanted = [device for turn in zip_longest(*left.values()) for device in turn if device]
        if (claim := claims.held_if_it_fits(selector=selector_for(driver, wanted, devices))) is None:
            return
        claims.delete(claim)
        if not (given := {group for group, members in left.items() if not claim.device_names.isdisjoint(members)}):
            return
        yield given
        left = {group: members for group, members in left.items() if group not in given}
