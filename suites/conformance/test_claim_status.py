"""For drivers that write into a claim's status.devices."""

from contextlib import suppress

from dra_conformance import (
    Cause,
    ConformanceFeature,
    Deadline,
    DriverFeature,
    Feature,
    Needs,
    Subject,
    WaitTimeout,
    check,
    hinting,
    sources,
    wait_for,
)

STATUS = Needs(features=(Feature.CLAIM_DEVICE_STATUS,))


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
        wait_for(
            "networkData to be that of the pod's link",
            lambda: subject.delivery.untrue_network_data(pod, claim),
            lambda problems: not problems,
            Deadline.DRIVER_REACTION,
            describe="; ".join,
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
    wait_for(
        "status.devices to cover the allocation",
        lambda: subject.status.incomplete(claim),
        lambda problems: not problems,
        Deadline.DRIVER_REACTION,
        describe="; ".join,
    )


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
