"""For drivers whose devices draw on shared counters."""

from dra_conformance import (
    Cause,
    ClaimRef,
    ConformanceFeature,
    Deadline,
    DriverFeature,
    Needs,
    Slices,
    Subject,
    check,
    shown,
    sources,
    wait_for,
)

CALLS = Needs(touches_driver=True)
PARTITIONS = (DriverFeature.PARTITIONS,)


def part_and_whole(subject: Subject) -> tuple[tuple[str, str], tuple[str, str]]:
    """They are chosen here and not by the scheduler, so past any selector, and blind to others' claims."""
    subject.profile_offers(
        not subject.claims.is_narrowed, "the profile has a `claim.selector`, which partitions may not meet"
    )
    subject.require(subject.has_node_to_itself, "others' claims may be given the partitions meanwhile")
    subject.published()
    pair = subject.slices().overlapping_partitions()
    subject.offers(pair, "the counters allow any two devices at once")
    assert pair is not None, "The check is skipped without a pair."
    return pair


def claims_for(subject: Subject, *devices: tuple[str, str]) -> list[ClaimRef]:
    """To make twins or successors of."""
    held = subject.held_claim()
    subject.claims.delete(held)
    subject.profile_offers(len(held.results) == 1, "the profile has a claim for several devices")
    return [held.for_device(device, subject.inventory.known[device]) for device in devices]


@check(
    "PART-001",
    "Counter sets are unique in their pool, and each counter that a device consumes exists",
    source=sources.COUNTERS_ARE_REFERENCED,
    hint="The API server cannot check this across slices, and the scheduler then leaves out the whole pool.",
    requires=PARTITIONS,
    feature=ConformanceFeature.PARTITIONABLE_DEVICES,
    after=("INV-001",),
    takes=3,
    needs_plugin=False,
)
def test_counters(subject: Subject) -> None:
    subject.inventory.assert_rule_holds("the counters of each pool to agree", Slices.broken_counters)


@check(
    "PART-002",
    "A partition, the larger device that overlaps it, and the partition again each serve a pod in turn",
    source=sources.UNPREPARE_UNDOES_PREPARE,
    hint="Destroy a partition in NodeUnprepareResources, so that its counters are free on the hardware too.",
    needs=CALLS,
    requires=PARTITIONS,
    feature=ConformanceFeature.PARTITIONABLE_DEVICES,
    after=("PART-001", "LIFE-006"),
    takes=12,
    provokes=Cause.PREPARE_FAILED,
)
def test_part_then_whole(subject: Subject) -> None:
    part, whole = part_and_whole(subject)

    for claim in claims_for(subject, part, whole, part):
        pod = subject.pods.on_freed_devices(subject.claims.successor(claim))

        subject.assert_has_device(pod)
        subject.release(pod)


@check(
    "PART-003",
    "NodePrepareResources refuses a device that overlaps a prepared partition",
    level="should",
    source=sources.DEVICE_SERVES_ONE_CLAIM,
    hint="After a forced pod deletion the scheduler gives the counters out again. Compare counters, not only names.",
    needs=CALLS,
    requires=PARTITIONS,
    feature=ConformanceFeature.PARTITIONABLE_DEVICES,
    after=("PART-002",),
    takes=3,
)
def test_overlapping_partition(subject: Subject) -> None:
    part, whole = map(subject.claims.twin, claims_for(subject, *part_and_whole(subject)))
    # The control: by itself the larger device is served, so a refusal is for the overlap.
    subject.prepared(whole)
    subject.unprepared(whole)
    subject.prepared(part)

    answer = subject.wire.prepare_for_refusal(whole)

    assert answer.refuses(whole), (
        f"{whole.devices_in_words} overlaps {part.devices_in_words}, and was not refused.\n{answer}"
    )


@check(
    "PART-004",
    "When a device breaks, each of its partitions is reported as unhealthy, tainted or withdrawn too",
    level="should",
    source=sources.PARTITIONS_DIE_WITH_DEVICE,
    hint="Taint, withdraw or report as unhealthy every device that draws on the counters of the broken one.",
    needs=CALLS,
    requires=(*PARTITIONS, DriverFeature.BREAK_HOOKS),
    feature=ConformanceFeature.PARTITIONABLE_DEVICES,
    after=("PART-001", "DEV-004"),
    takes=4,
)
def test_broken_whole(subject: Subject) -> None:
    _, whole = part_and_whole(subject)
    parts = subject.slices().parts_of(whole)
    subject.offers(parts, "no device takes all of a counter set")
    usual = {device: subject.health.marks_on(device) for device in (whole, *parts)}

    def unmarked() -> list[str]:
        return [device[1] for device, marks in usual.items() if subject.health.marks_on(device) <= marks]

    with subject.disruptions.broken_device(whole[1]):
        wait_for(
            f"{whole[1]} and its partitions to be reported unhealthy, tainted or withdrawn",
            unmarked,
            lambda names: not names,
            Deadline.DRIVER_START,
            describe=lambda names: f"{', '.join(names)} can still be allocated as sound",
        )

    wait_for(
        "them to be reported as before the device broke",
        unmarked,
        lambda names: len(names) == len(usual),
        Deadline.DRIVER_START,
        describe=lambda names: f"still reported as broken: {shown({name for _, name in usual} - set(names))}",
    )
