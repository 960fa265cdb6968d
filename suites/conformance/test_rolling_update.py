"""For drivers whose old and new instances run side by side for a while."""

from collections.abc import Sequence

from dra_conformance import ConformanceFeature, Deadline, DriverFeature, Needs, Subject, check, sources
from dra_conformance.failures import Cause
from dra_conformance.under_test.claim_ref import ClaimRef
from node_agent.protocol import Registration

RACES = 5


def assert_hands_over(subject: Subject, claim: ClaimRef, one: Registration, other: Registration) -> bool:
    """Returns whether the driver's files name a claim that is prepared."""
    with subject.wire.to_instance(one):
        subject.delivery.assert_prepared(subject.wire.prepare_with_retries(claim), claim)
    (is_recorded,) = subject.state.records_of(claim)
    with subject.wire.to_instance(other):
        subject.wire.unprepare_with_retries(claim)
    subject.state.assert_as_before()
    return is_recorded


def assert_no_update_is_lost(subject: Subject, claims: Sequence[ClaimRef], instances: Sequence[Registration]) -> None:
    answers = subject.wire.prepare_on_each(claims, instances)
    prepared = [claim for claim, answer in zip(claims, answers, strict=True) if not answer.errors]
    assert all(subject.state.records_of(*prepared)), (
        "Each instance prepared a claim at the same time, and the driver's files name only one of the two."
    )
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
    takes=15,
    provokes=Cause.UNDELIVERED | Cause.LEFT_BEHIND | Cause.REFUSED,
)
def test_two_instances(subject: Subject) -> None:
    published, claims, old = subject.published(), subject.held_claims(at_most=2), subject.registration
    for claim in claims:
        subject.claims.wait_for_binding_conditions(claim)

    with subject.disruptions.second_instance() as new:
        keeps_records = [assert_hands_over(subject, claims[0], *order) for order in ((old, new), (new, old))]
        for _ in range(RACES if all(keeps_records) and len(claims) > 1 else 0):
            assert_no_update_is_lost(subject, claims, (old, new))

    subject.claims.delete(*claims)
    subject.inventory.wait_for_devices(published, Deadline.REPUBLISH)
    subject.assert_has_device(subject.pod())
