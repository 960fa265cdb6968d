"""For drivers whose devices have consumable capacity."""

from dra_conformance import (
    Answer,
    Cause,
    ClaimRef,
    ConformanceFeature,
    DriverFeature,
    Needs,
    Subject,
    check,
    hinting,
    shown,
    sources,
)

CALLS = Needs(touches_driver=True)
SHARES = (DriverFeature.CONSUMABLE_CAPACITY, DriverFeature.SEVERAL_CLAIMS)


def require_one_device(subject: Subject, first: ClaimRef, second: ClaimRef) -> None:
    """The scheduler fills a device before it turns to the next."""
    subject.profile_offers(
        first.device_names & second.device_names, "the profile has a claim too large for two to share a device"
    )


def assert_names_its_shares(answer: Answer, claim: ClaimRef) -> None:
    allocated = {(result["device"], result.get("shareID")) for result in claim.results}
    named = {(device.get("device_name"), device["share_id"]) for device in answer.devices if device.get("share_id")}
    with hinting("Return in share_id the shareID of the device's own result, or leave it out."):
        assert named <= allocated, (
            f"The reply has other share ids than the allocation's {shown(claim.share_ids)}.\n{answer}"
        )


@check(
    "CAP-001",
    "Two shares of a device are kept apart, in two claims and in one",
    source=sources.SHARES_ARE_TOLD_APART,
    hint="A device can be in several results. Put each result's shareID into its CDI name and into your records, and "
    "return that id or none.",
    needs=CALLS,
    requires=SHARES,
    feature=ConformanceFeature.CONSUMABLE_CAPACITY,
    after=("LIFE-005",),
    takes=4,
    provokes=Cause.UNDELIVERED | Cause.PREPARE_FAILED,
    quick=True,
    each_kind=True,
)
def test_shares_apart(subject: Subject) -> None:
    claims = [subject.held_claim(), subject.held_claim()]
    require_one_device(subject, *claims)

    answers = [subject.wire.prepare_with_retries(claims[0])]
    edits = subject.delivery.specs().edits(answers[0].cdi_ids)
    answers.append(subject.wire.prepare_with_retries(claims[1]))

    subject.delivery.assert_prepared(answers[0], claims[0])
    # Shares may have a CDI id in common, as long as it goes on meaning the same.
    lost = edits - subject.delivery.specs().edits(answers[0].cdi_ids)
    assert not lost, f"A second share of {claims[0].devices_in_words} took CDI edits from the first: {shown(lost)}"
    for claim, answer in zip(claims, answers, strict=True):
        assert_names_its_shares(answer, claim)
    subject.delivery.assert_prepared(answers[1], claims[1])
    for claim in claims:
        subject.free(claim)
    if subject.has(DriverFeature.SEVERAL_DEVICES):
        assert_apart_in_one_claim(subject, subject.held_claim(devices=2))


def assert_apart_in_one_claim(subject: Subject, claim: ClaimRef) -> None:
    answer = subject.wire.prepare_unless_refused(claim)
    if answer.errors:
        return
    assert_names_its_shares(answer, claim)
    subject.delivery.assert_prepared(answer, claim)
    # An NRI plugin has the last word on what a container gets, which REQ-001 sees.
    if subject.delivery.edits_tell_shares_apart() and not subject.has(DriverFeature.NRI):
        edits = subject.delivery.edits_by_request(answer, claim)
        first, second = (edits[subject.claims.request_names(copy)[0]] for copy in (0, 1))
        assert first != second, f"Two shares in one claim have the same CDI edits: {shown(first)}"


@check(
    "CAP-002",
    "When one share of a device ends, the other's pod keeps its own, and the freed share serves the next pod",
    source=sources.DEVICE_SERVES_SEVERAL_CLAIMS,
    hint="Undo only the share that is unprepared. Reset the device itself when its last share ends.",
    requires=SHARES,
    feature=ConformanceFeature.CONSUMABLE_CAPACITY,
    after=("LIFE-006", "LIFE-010", "LIFE-014"),
    takes=12,
    provokes=Cause.UNDELIVERED | Cause.PREPARE_FAILED | Cause.RUNTIME_FAILED,
    each_kind=True,
)
def test_shares_are_independent(subject: Subject) -> None:
    ending, staying = subject.running_pod(), subject.running_pod()
    require_one_device(subject, subject.claims.of(ending), subject.claims.of(staying))

    following = subject.pods.replacement_for(ending)

    subject.assert_has_device(following)
    subject.assert_has_device(staying)
    staying.restart_container()
    subject.assert_has_device(staying)


@check(
    "CAP-003",
    "NodePrepareResources refuses a share of a device whose capacity is all prepared",
    level="should",
    source=sources.DEVICE_SERVES_ONE_CLAIM,
    hint="After a forced pod deletion the scheduler gives the capacity out again. Add up what your own records hold.",
    needs=CALLS,
    requires=(DriverFeature.CONSUMABLE_CAPACITY,),
    feature=ConformanceFeature.CONSUMABLE_CAPACITY,
    after=("LIFE-006",),
    takes=2,
    each_kind=True,
)
def test_not_overbooked(subject: Subject) -> None:
    whole = subject.discovered.whole_device
    subject.profile_offers(whole, "the profile has no claim that the driver serves for all of a device's capacity")
    claim = subject.claims.held(size=whole)
    twin = subject.claims.twin(claim)
    # The control: by itself the twin is served, so a refusal is for the capacity.
    subject.prepared(twin)
    subject.unprepared(twin)
    subject.prepared(claim)

    answer = subject.wire.prepare_for_refusal(twin)

    assert answer.refuses(twin), f"All of {claim.devices_in_words} is prepared, and more was not refused.\n{answer}"
