"""For drivers that write into a claim's status.devices."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from dra_conformance import (
    Cause,
    ClaimRef,
    ConformanceFeature,
    Deadline,
    DriverFeature,
    FakeDriver,
    Feature,
    Needs,
    Pod,
    Subject,
    WaitTimeout,
    check,
    hinting,
    hold,
    passing_of,
    recommended,
    set_up,
    sources,
    wait_for,
)

STATUS = Needs(features=(Feature.CLAIM_DEVICE_STATUS,))


def assert_status_gets_right(what: str, problems: Callable[[], list[str]]) -> None:
    wait_for(what, problems, lambda found: not found, Deadline.DRIVER_REACTION, describe="; ".join)


@check(
    "STAT-001",
    "What the driver writes into status.devices agrees with the allocation and with the pod",
    source=sources.STATUS_MATCHES_ALLOCATION,
    hint="Key each entry by the driver, pool, device and shareID of a result, and give addresses in CIDR form. From "
    "1.36 the driver needs rights on resourceclaims/driver.",
    needs=STATUS,
    feature=ConformanceFeature.DEVICE_STATUS,
    after=("LIFE-003",),
    takes=8,
    provokes=Cause.WRITE_REFUSED,
    needs_plugin=False,
)
def test_status_is_true(subject: Subject) -> None:
    pod = subject.pod()
    subject.pods.wait_until_started(pod)
    claim = subject.claims.of(pod)

    with suppress(WaitTimeout):
        deadline = Deadline.DRIVER_REACTION if subject.has(DriverFeature.CLAIM_STATUS) else Deadline.SETTLE
        wait_for("an entry in status.devices", lambda: subject.status.own_entries(claim), deadline=deadline)

    entries = subject.status.own_entries(claim)
    if not entries:
        # Discovery cannot tell a driver that writes no status from one whose every write is refused.
        subject.installation.refused_writes.assert_none_in_check("resourceclaims/status")
    subject.offers(entries, "the driver writes no status.devices")
    with hinting("Write into networkData the name and the address that the link has inside the pod."):
        assert_status_gets_right(
            "networkData to be that of the pod's link", partial(subject.delivery.untrue_network_data, pod, claim)
        )


@check(
    "STAT-002",
    "While the pod runs, each of its devices has an entry in status.devices, and none says that it is not Ready",
    level="should",
    source=sources.CONFIGURED_DEVICE_IS_READY,
    hint="Write an entry for every result of the claim, and set Ready to True once the device is configured.",
    needs=STATUS,
    requires=(DriverFeature.CLAIM_STATUS,),
    feature=ConformanceFeature.DEVICE_STATUS,
    after=("LIFE-003",),
)
def test_status_is_complete(subject: Subject) -> None:
    pod = subject.pod(subject.claims.new(devices=2 if subject.has(DriverFeature.SEVERAL_DEVICES) else 1))

    subject.pods.wait_until_started(pod)

    claim = subject.claims.of(pod)
    assert_status_gets_right("status.devices to cover the allocation", partial(subject.status.incomplete, claim))


@check(
    "STAT-003",
    "The binding conditions of a claim that was allocated while the driver was down become true",
    source=sources.BINDING_CONDITIONS_ARE_SET,
    hint="At start, go through the claims that are allocated already. Do not act on the event of an allocation alone.",
    needs=Needs(touches_driver=True),
    requires=(DriverFeature.BINDING_CONDITIONS,),
    feature=ConformanceFeature.BINDING_CONDITIONS,
    after=("LIFE-004",),
    takes=10,
)
def test_binding_after_outage(subject: Subject) -> None:
    held = subject.held_claim()
    subject.claims.delete(held)
    is_bound_later = any(result.get("bindingConditions") for result in held.results)
    subject.profile_offers(is_bound_later, "the profile has a claim that gets a device without binding conditions")

    with subject.disruptions.outage():
        pod = subject.pod()
        subject.require(subject.scheduling.fits(pod, Deadline.SETTLE), "its devices are withdrawn while it is down")

    subject.assert_has_device(pod)


def pod_with_status(subject: Subject) -> tuple[Pod, ClaimRef]:
    """For set-up."""
    pod = subject.running_pod()
    claim = subject.claims.of(pod)
    with set_up():
        wait_for(
            "an entry in status.devices", partial(subject.status.own_entries, claim), bool, Deadline.DRIVER_REACTION
        )
    return pod, claim


@check(
    "STAT-004",
    "When another driver writes status.devices between the driver's read and its write, both entries are kept",
    source=sources.STATUS_ENTRIES_ARE_OWNED,
    hint="Use server-side apply for your own entries. Or, after a conflict, read the claim again and replace only "
    "your own entries in what you have read.",
    needs=Needs(features=STATUS.features, touches_driver=True),
    requires=(DriverFeature.CLAIM_STATUS,),
    feature=ConformanceFeature.DEVICE_STATUS,
    after=("LIFE-006", "RPC-013"),
    takes=12,
)
def test_conflict(subject: Subject, fake_driver: FakeDriver) -> None:
    with set_up():
        subject.api_proxy.open()
        subject.disruptions.wait_for_kubelet()
    plain, claim = pod_with_status(subject)
    usual, requests = subject.status.own_entries(claim), subject.api_proxy.requests()
    subject.require(requests, "no request of the driver's came through the API proxy")
    # It keeps the devices from others, so that the contest is on from the next claim's allocation.
    keeper = subject.claims.successor(claim)
    subject.release(plain)
    subject.inventory.wait_for_devices(claim.device_names, Deadline.DRIVER_START)
    mixed = subject.claims.successor(subject.status.with_device_of(fake_driver.name, "dev-0", claim))
    other = subject.status.other_writer(mixed)

    with subject.api_proxy.before_each("write resourceclaims/status", other.get_in_first):
        keeper.delete()
        pod = subject.pod(mixed)
        subject.pods.wait_until_started(pod)
        claim = subject.claims.of(pod)
        with suppress(WaitTimeout):
            assert_status_gets_right("the driver's entries", partial(subject.status.lacking, claim, usual))
        lacking = subject.status.lacking(claim, usual)
        subject.reuse.end_keeping_allocation(pod)

    subject.offers(other.writes, "status.devices is not written by the process that serves the driver's socket")
    hold(
        "the other driver's entry to stay in status.devices",
        other.damage,
        lambda damage: not damage,
        until=passing_of(Deadline.SETTLE.seconds),
    )
    with recommended():
        assert not lacking, f"After the conflict, the driver's own status is not written: {'; '.join(lacking)}"


@check(
    "STAT-005",
    "For a claim's next pod, on the same allocation and on a new one, status.devices is that of the new use",
    level="should",
    source=sources.STATUS_FOLLOWS_EACH_USE,
    hint="The claim may still have your entries from its last pod. Replace them: do not append, and do not skip "
    "the write.",
    needs=STATUS,
    requires=(DriverFeature.CLAIM_STATUS,),
    feature=ConformanceFeature.DEVICE_STATUS,
    after=("LIFE-017", "STAT-001"),
    takes=9,
    provokes=Cause.WRITE_REFUSED,
)
def test_status_of_next_pod(subject: Subject) -> None:
    pod, claim = pod_with_status(subject)
    usual = subject.status.own_entries(claim)

    def problems(gone: Pod, then: ClaimRef) -> list[str]:
        stale = subject.status.left_from(gone, then, claim) + subject.delivery.untrue_network_data(pod, claim)
        return stale + subject.status.lacking(claim, usual)

    for next_pod in (subject.reuse.next_pod_on_same_allocation, subject.reuse.next_pod_on_new_allocation):
        earlier, pod = (pod, claim), next_pod(pod)
        subject.assert_has_device(pod)
        claim = subject.claims.of(pod)

        # The API server refuses a second entry for a device, which leaves the first in place.
        subject.installation.refused_writes.assert_none_in_check("resourceclaims/status")
        assert_status_gets_right(f"status.devices to be that of {pod}", partial(problems, *earlier))


@check(
    "STAT-006",
    "After unprepare, the entries of a claim that stays allocated are gone, or are not Ready and name no pod or IP",
    level="should",
    source=sources.CONFIGURED_DEVICE_IS_READY,
    hint="Remove your entries in NodeUnprepareResources, or set Ready to False and drop the addresses. Kubernetes "
    "removes them only when it deallocates the claim, which it does not while another pod has reserved it.",
    needs=STATUS,
    requires=(DriverFeature.CLAIM_STATUS,),
    feature=ConformanceFeature.DEVICE_STATUS,
    after=("LIFE-005", "STAT-001"),
    takes=7,
)
def test_status_after_unprepare(subject: Subject) -> None:
    held = subject.held_claim()
    wait_for("a controller to write what comes with an allocation", passing_of(Deadline.SETTLE.seconds).fired)
    unused = subject.status.own_entries(held)
    subject.claims.delete(held)
    pod, claim = pod_with_status(subject)

    subject.reuse.end_keeping_allocation(pod)

    assert_status_gets_right(
        "status.devices to show that the pod has gone",
        lambda: subject.status.signs_of_use(claim, unused) + subject.status.left_from(pod, claim, claim),
    )
