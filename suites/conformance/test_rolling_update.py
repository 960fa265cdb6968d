"""For drivers whose old and new instances run side by side for a while."""

from collections.abc import Sequence

from dra_conformance import (
    Cause,
    ClaimRef,
    ConformanceFeature,
    Deadline,
    DriverFeature,
    Needs,
    Registration,
    Subject,
    check,
    recommended,
    sources,
)

RACES = 5


def assert_hands_over(subject: Subject, claim: ClaimRef, one: Registration, other: Registration) -> None:
    for repeats in (False, True):
        with subject.wire.to_instance(one):
            subject.delivery.assert_prepared(subject.wire.prepare_with_retries(claim), claim)
        with subject.wire.to_instance(other):
            # Not the first time, when it would teach this instance about the claim.
            if repeats:
                subject.delivery.assert_prepared(subject.wire.prepare_with_retries(claim), claim)
            subject.wire.unprepare_with_retries(claim)
        subject.state.assert_as_before()


def prepare_on_both(subject: Subject, claims: Sequence[ClaimRef], instances: Sequence[Registration]) -> None:
    answers = subject.wire.prepare_on_each(claims, instances)
    for claim, answer in zip(claims, answers, strict=True):
        # A success is not repeated, since that would put back a record that was lost.
        subject.delivery.assert_prepared(subject.wire.prepare_with_retries(claim) if answer.errors else answer, claim)


def assert_no_update_is_lost(subject: Subject, claims: Sequence[ClaimRef], instances: Sequence[Registration]) -> None:
    prepare_on_both(subject, claims, instances)
    for claim, other in zip(claims, reversed(instances), strict=True):
        with subject.wire.to_instance(other):
            subject.wire.unprepare_with_retries(claim)
    subject.state.assert_as_before()


def assert_both_stay_held(subject: Subject) -> None:
    """A driver that can unprepare without its records shows a lost one only by giving the device out again."""
    claims, old = subject.held_claims(at_most=2), subject.registration
    twins = list(map(subject.claims.twin, claims))
    for claim in claims:
        subject.claims.wait_for_binding_conditions(claim)
    with subject.disruptions.second_instance() as new:
        for _ in range(RACES):
            prepare_on_both(subject, claims, (old, new))
            with recommended():
                for twin, claim in zip(twins, claims, strict=True):
                    subject.state.assert_refuses(twin, claim)
            for claim in claims:
                subject.wire.unprepare_with_retries(claim)


@check(
    "ROLL-001",
    "In a rolling update either instance serves any call, and the older one serves on when the newer ends",
    source=sources.INSTANCES_SHARE_STATE,
    hint="Read the checkpoint anew in every call, under a file lock that both instances take.",
    needs=Needs(touches_driver=True),
    requires=(DriverFeature.SOCKET_PER_INSTANCE,),
    feature=ConformanceFeature.ROLLING_UPDATE,
    after=("LIFE-006", "RPC-016"),
    takes=22,
    provokes=Cause.UNDELIVERED | Cause.LEFT_BEHIND | Cause.REFUSED,
)
def test_two_instances(subject: Subject) -> None:
    published, claims, old = subject.published(), subject.held_claims(at_most=2), subject.registration
    for claim in claims:
        subject.claims.wait_for_binding_conditions(claim)

    with subject.disruptions.second_instance() as new:
        for order in ((old, new), (new, old)):
            assert_hands_over(subject, claims[0], *order)
        for _ in range(RACES if len(claims) > 1 else 0):
            assert_no_update_is_lost(subject, claims, (old, new))
        with subject.wire.to_instance(new):
            subject.prepared(claims[0])

    subject.wire.unprepare_with_retries(claims[0])
    subject.claims.delete(*claims)
    subject.inventory.wait_for_devices(published, Deadline.REPUBLISH)
    pod = subject.pod()
    subject.assert_has_device(pod)
    subject.release(pod)
    subject.state.assert_as_before()
    if len(claims) > 1 and claims[0].is_exclusive and subject.discovered.refuses_overlap:
        assert_both_stay_held(subject)
