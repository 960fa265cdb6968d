"""Finds the kinds of device in a DeviceClass: the groups of like devices that it selects."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import chain, repeat, zip_longest

from dra_conformance.driver.calls.claims import Claims
from dra_conformance.driver.devices import traits
from dra_conformance.driver.devices.claim_ref import DeviceId
from dra_conformance.driver.devices.claim_specs import ONE_DEVICE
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


def of_class(
    client: NodeClient, inventory: Inventory, claims: Claims, found: Discovered, in_use: Collection[DeviceId] = ()
) -> list[DeviceKind]:
    """At least one, which may have no devices. `found` is what discovery knows of the class so far.

    `in_use` has the devices that others' claims hold.
    """
    profile = client.profile
    with suppress(WaitTimeout):
        inventory.wait_until_published(Deadline.DRIVER_START if client.registration() else Deadline.DRIVER_REACTION)
    devices = inventory.devices()
    detail = traits.fitting_detail(devices)
    groups = traits.grouped(devices, detail)

    def kind(of: list[Traits], among: list[Traits], left_out: str | None = None) -> DeviceKind:
        words = traits.in_words(of[0], among) if among else ""
        own = Discovered(traits=of[0] if words else None, detail=detail)
        names = [inventory.name_in_report(device) for group in of for device in groups[group]]
        name = profile.device_class + f" ({words})" * bool(words)
        return DeviceKind(name, profile.driver, profile.device_class, names, own, left_out=left_out)

    if found.fit and (len(groups) == 1 or found.claim_devices > 1):
        return [kind(list(groups), [])]
    claimed = list(_selected(client.name, claims, devices, groups))
    selected = sorted(chain.from_iterable(claimed))
    busy = [group for group in groups if group not in selected and set(groups[group]) <= set(in_use)]
    unseen = [kind([group], list(groups), "others' claims hold its devices") for group in busy]
    if not (selected or found.fit):
        return unseen or [kind([], [], "the scheduler gives its claims no device on the node")]
    # A claim for several devices may be one that the driver serves only as it is.
    if len(selected) < 2 or len(selected) > len(claimed):
        return [kind(selected, []), *unseen]
    too_many = f"the class has more than {traits.MOST_GROUPS} kinds"
    reasons = chain([None] * traits.MOST_GROUPS, repeat(too_many))
    return [*(kind([group], selected, why) for group, why in zip(selected, reasons, strict=False)), *unseen]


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
        if (claim := claims.held_if_it_fits(size=ONE_DEVICE, selector=selector_for(driver, wanted, devices))) is None:
            return
        claims.delete(claim)
        if not (given := {group for group, members in left.items() if not claim.device_names.isdisjoint(members)}):
            return
        yield given
        left = {group: members for group, members in left.items() if group not in given}
