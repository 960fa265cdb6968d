"""The rules of the delivery oracle. What they expect comes from the allocation and the baseline, never from a reply."""

import json
from collections.abc import Callable, Iterator, Mapping
from enum import StrEnum
from typing import NamedTuple

from dra_conformance.driver.devices.baseline import CDI_SPEC, CONTAINER, Baseline, Delivery, Place, metadata_mounts
from dra_conformance.driver.devices.claim_ref import DeviceId
from dra_conformance.driver.devices.container_edits import (
    CORES,
    DEVICE_NODE,
    Edit,
    Edits,
    devices_named,
    kinds_of,
    listed,
    masked,
)
from dra_conformance.driver.devices.traits import names_in
from dra_conformance.driver.oracles import identity_rules
from dra_conformance.failures import Cause
from dra_conformance.kube.kinds import Object
from dra_conformance.text import shown


class Rule(StrEnum):
    DELIVERED = "delivered"
    EVERY_DEVICE = "every-device"
    OWN_DEVICE = "own-device"
    GIVEN_ONCE = "given-once"


class Problem(NamedTuple):
    rule: Rule
    text: str
    cause: Cause = Cause.NOT_DELIVERED


# For the other rule, each problem has its own.
CAUSES = {
    Rule.EVERY_DEVICE: Cause.DEVICE_LEFT_OUT,
    Rule.OWN_DEVICE: Cause.WRONG_DEVICE,
    Rule.GIVEN_ONCE: Cause.GIVEN_TWICE,
}


def against_baseline(now: Delivery, baseline: Baseline) -> Iterator[Problem]:
    claim = now.claim
    if baseline.lists_devices and not now.reply:
        yield Problem(Rule.DELIVERED, f"the reply lists no device, though {claim.devices_in_words} was allocated")
    elif baseline.has_cdi_ids:
        for request in claim.requests:
            if not any(device.cdi_ids and (request in device.requests or not device.requests) for device in now.reply):
                rule = Rule.EVERY_DEVICE if now.cdi_ids else Rule.DELIVERED
                yield Problem(rule, f"the reply has no CDI id for the request {request}, as a plain prepare has")
    if now.device_type == baseline.device_type and baseline.has_metadata and _lacks_metadata(now):
        problem = "the CDI edits do not mount its device metadata, unlike after a plain prepare"
        yield Problem(Rule.DELIVERED, problem, Cause.METADATA_MISSING)
        # Whatever else is missing of that kind of edit is the same thing.
        return
    is_plain = now.device_type == baseline.device_type and not claim.added_configs
    for place, edits in now.edits.items():
        # A larger claim may take every core, which looks like no pinning.
        usual = baseline.kinds.get(place, frozenset()) - (set() if claim.size == baseline.claim_size else {CORES})
        if (lacking := usual - kinds_of(edits)) and (is_plain or not edits):
            what = " and no ".join(sorted(lacking))
            yield Problem(Rule.DELIVERED, f"no {what} in the {place}, unlike after a plain prepare: {listed(edits)}")


def _lacks_metadata(now: Delivery) -> bool:
    """Where nothing at all was delivered, other rules say so."""
    is_ordinary = not any(result.get("adminAccess") for result in now.claim.results)
    edits = now.edits[CDI_SPEC]
    return bool(is_ordinary and edits) and len(metadata_mounts(edits)) < len(now.claim.requests)


def against_allocation(now: Delivery, published: Mapping[DeviceId, Object]) -> Iterator[Problem]:
    """Where the edits name devices, they must be those that were allocated."""
    own = {name for _, name in now.claim.device_names}
    in_spec = {edit.key for edit in now.edits[CDI_SPEC]}
    edits = now.edits[CDI_SPEC] | {edit for edit in now.edits.get(CONTAINER, ()) if edit.key not in in_spec}
    named = devices_named(edits, own)
    # A partition or a virtual function may rightly show the device that it is part of.
    description = json.dumps([published.get(device) for device in now.claim.device_names]) + " ".join(own)
    others = set() if now.is_partition else {name for _, name in published if f'{name}"' not in description}
    others = {name for name in others - own if not devices_named([Edit("", device) for device in own], [name])}
    nodes = [edit for edit in edits if edit.kind == DEVICE_NODE]
    suspects = [edit for edit in nodes if not devices_named([edit], own)] if named else list(edits)
    if wrong := devices_named(suspects, others):
        seen = listed(edit for edit in suspects if devices_named([edit], wrong))
        yield Problem(
            Rule.OWN_DEVICE, f"it was allocated {', '.join(sorted(own))}, and got {', '.join(sorted(wrong))}: {seen}"
        )
    else:
        everywhere = frozenset().union(*now.edits.values())
        for text in identity_rules.disagreements(now.claim, everywhere, published):
            yield Problem(Rule.OWN_DEVICE, text)
    ids = {name: {one for device in now.reply if device.name == name for one in device.cdi_ids} for name in own}
    ids_of_named = {one for name in named for one in ids[name]}
    left_out = {name for name in own - named if named and ids[name] <= ids_of_named}
    if not named and 0 < len(nodes) < len(own) and now.cdi_ids:
        left_out = {name for name in own if not ids[name]}
    if left_out and len(nodes) < len(own) + bool(named):
        yield Problem(Rule.EVERY_DEVICE, f"nothing of {', '.join(sorted(left_out))} was delivered: {listed(edits)}")


def against_earlier(
    now: Delivery, earlier: Delivery, baseline: Baseline, is_still_held: Callable[[], bool]
) -> Iterator[Problem]:
    """Different devices get different edits, and the same device the same ones."""
    first, second = earlier.claim, now.claim

    def held_at_once() -> bool:
        return first.uid != second.uid and is_still_held()

    if baseline.cores_apart and (shared := now.cores & earlier.cores) and held_at_once():
        yield Problem(Rule.GIVEN_ONCE, f"it runs on the cores {shown(shared)}, which {first.name} still holds")
    # Devices of two models are still two devices.
    names = {names_in(one.device_type) for one in (now, earlier, baseline)}
    if first.added_configs != second.added_configs or len(names) > 1:
        return
    for place in sorted(now.edits.keys() & earlier.edits.keys()):
        if not (first.is_exclusive and second.is_exclusive):
            if place in baseline.tells_shares_apart and first.device_names == second.device_names and held_at_once():
                yield from _shares_apart(now, earlier, place)
        elif first.device_names == second.device_names:
            yield from _same_edits(now, earlier, place, baseline)
        elif place in baseline.tells_devices_apart and (
            not (now.is_partition or earlier.is_partition) or held_at_once()
        ):
            yield from _devices_apart(now, earlier, place, baseline)


def look_the_same(first: Delivery, second: Delivery, baseline: Baseline) -> Edits | None:
    """Their edits, if nothing tells the two apart."""
    one, other = (
        frozenset(edit for edits in delivery.edits.values() for edit in masked(edits, baseline.changing or ()))
        for delivery in (first, second)
    )
    return one if one == other else None


def edits_of_one_in_both(first: Delivery, second: Delivery, baseline: Baseline) -> Edits:
    """What two containers both have, of that which two claims of their own had apart."""
    same_device = first.claim.device_names == second.claim.device_names
    if CONTAINER not in (baseline.tells_shares_apart if same_device else baseline.tells_devices_apart):
        return frozenset()
    ignored = baseline.common | (baseline.changing or frozenset())
    both = first.edits[CONTAINER] & second.edits[CONTAINER]
    return frozenset(edit for edit in both if not {edit.key, edit.kind} & ignored)


def _shares_apart(now: Delivery, earlier: Delivery, place: Place) -> Iterator[Problem]:
    if now.edits[place] == earlier.edits[place]:
        what = f"the share of {now.claim.devices_in_words} that {earlier.claim.name} still holds"
        yield Problem(Rule.GIVEN_ONCE, f"it got {what}: {listed(now.edits[place])}")


def _same_edits(now: Delivery, earlier: Delivery, place: Place, baseline: Baseline) -> Iterator[Problem]:
    if baseline.changing is None or _requests(now) != _requests(earlier):
        return
    was, has = (masked(one.edits[place], baseline.changing | baseline.common) for one in (earlier, now))
    if was != has:
        yield Problem(
            Rule.OWN_DEVICE if has - was else Rule.DELIVERED,
            f"what {now.claim.devices_in_words} has in the {place} is not what it had for an earlier claim. "
            f"Gone: {listed(was - has)}. New: {listed(has - was)}",
        )


def _devices_apart(now: Delivery, earlier: Delivery, place: Place, baseline: Baseline) -> Iterator[Problem]:
    smaller, larger = sorted((earlier, now), key=lambda one: len(one.claim.device_names))
    few, many = (masked(one.edits[place], baseline.changing or ()) for one in (smaller, larger))
    is_part = smaller.claim.device_names < larger.claim.device_names
    claims = " and ".join(f"{one.claim.name} ({one.claim.devices_in_words})" for one in (larger, smaller))
    if few == many:
        rule = Rule.EVERY_DEVICE if is_part else Rule.OWN_DEVICE
        yield Problem(rule, f"{claims} have the same in the {place}: {listed(few)}")
    elif is_part and (lost := _device_nodes(few) - _device_nodes(many)):
        yield Problem(Rule.EVERY_DEVICE, f"of {claims}, the first lacks the device nodes {', '.join(sorted(lost))}")


def _device_nodes(edits: Edits) -> set[str]:
    """By what they are on the host: a driver may number them anew in each container."""
    return {edit.value or edit.name for edit in edits if edit.kind == DEVICE_NODE}


def _requests(delivery: Delivery) -> set[tuple[str, str]]:
    return {(result["request"], result["device"]) for result in delivery.claim.results}
