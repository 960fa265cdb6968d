"""What the driver keeps track of across calls on its socket."""

from dra_conformance import (
    Answer,
    Cause,
    ClaimRef,
    Deadline,
    DiscoveryStep,
    DriverFeature,
    Measure,
    Needs,
    Subject,
    check,
    recommended,
    sources,
)

CALLS = Needs(touches_driver=True)
FREES = ("LIFE-006",)


def is_put_off(answer: Answer, claim: ClaimRef) -> bool:
    """A refusal is a fair answer under pressure, since the kubelet retries. Only for a driver that has survived."""
    return answer.refuses(claim) or answer.code == "UNAVAILABLE"


def assert_one_comes_as_one_goes(subject: Subject, coming: ClaimRef, going: ClaimRef) -> None:
    """`going` is prepared before, and `coming` after."""
    prepared, unprepared = subject.wire.prepare_while_unpreparing(coming, going)

    subject.assert_survived()
    for answer in (prepared, unprepared):
        assert not answer.timed_out, f"{answer.method} hangs when prepare and unprepare overlap.\n{answer}"
    # A success is not repeated, since that might mend what it left undone.
    if unprepared.errors:
        subject.wire.unprepare_with_retries(going)
    # Of two calls for one claim, either may have come last.
    if coming is going or is_put_off(prepared, coming):
        prepared = subject.wire.prepare_with_retries(coming)
    subject.delivery.assert_prepared(prepared, coming)


@check(
    "RPC-014",
    "Concurrent NodePrepareResources and NodeUnprepareResources calls leave each claim fully prepared or unprepared",
    source=sources.CONCURRENCY_IS_HANDLED,
    hint="The kubelet prepares for several pods at once. Lock the state that calls share.",
    needs=CALLS,
    after=("RPC-001", "RPC-002", "RPC-016", *FREES),
    takes=6,
    provokes=Cause.UNDELIVERED | Cause.LEFT_BEHIND | Cause.REFUSED | Cause.EXITED | Cause.TIMED_OUT,
    each_kind=True,
)
def test_concurrent_calls(subject: Subject) -> None:
    claims = subject.held_claims(at_most=2)

    for _ in range(3):
        answers = subject.wire.prepare_at_once(claims * 4)

        subject.assert_survived()
        for claim, answer in zip(claims * 4, answers, strict=True):
            if not is_put_off(answer, claim):
                subject.delivery.assert_prepared(answer, claim)
        for claim in claims:
            subject.delivery.assert_prepared(subject.wire.prepare_with_retries(claim), claim)
        hung = [answer for answer in subject.wire.unprepare_at_once(claims * 4) if answer.timed_out]
        assert not hung, f"Concurrent unprepare calls hang.\n{hung[0]}"
        for claim in claims:
            subject.wire.unprepare_with_retries(claim)

    going, coming = claims[0], claims[-1]
    subject.prepared(going)
    for _ in range(4):
        assert_one_comes_as_one_goes(subject, coming, going)
        going, coming = coming, going
    subject.wire.unprepare_with_retries(going)
    subject.state.assert_node_as_before()
    subject.state.assert_all_free()


@check(
    "RPC-015",
    "NodePrepareResources refuses a device that is prepared for another claim",
    level="should",
    source=sources.DEVICE_SERVES_ONE_CLAIM,
    hint="After a forced pod deletion the scheduler gives the device out again. Check your own records first.",
    needs=CALLS,
    requires=(DriverFeature.EXCLUSIVE_DEVICES,),
    after=FREES,
    takes=2,
    quick=True,
    each_kind=True,
)
def test_overlap(subject: Subject) -> None:
    claim = subject.held_claim()
    twin = subject.claims.twin(claim)
    # The control: by itself the twin is served, so a refusal is for the overlap.
    subject.prepared(twin)
    subject.unprepared(twin)
    subject.prepared(claim)

    answer = subject.wire.prepare_for_refusal(twin)

    assert answer.refuses(twin), f"A second claim for {claim.devices_in_words} was not refused.\n{answer}"


@check(
    "RPC-016",
    "NodeUnprepareResources leaves the node as it was, and the devices free",
    source=sources.UNPREPARE_UNDOES_PREPARE,
    hint="Remove the claim's CDI spec, and undo all else that prepare did.",
    needs=CALLS,
    after=("LIFE-005",),
    takes=4,
    finds_leaks=True,
    quick=True,
    each_kind=True,
)
def test_nothing_left(subject: Subject) -> None:
    claim = subject.held_claim()
    subject.prepared(claim)
    subject.unprepared(claim)
    # INV-008 is about the slices.
    subject.state.assert_node_as_before()
    # What a driver makes once, such as its checkpoint, is there now. From here on nothing may grow.
    after_first, twin = subject.state.snapshot(), subject.claims.twin(claim)

    subject.prepared(twin)
    subject.unprepared(twin)

    subject.state.assert_node_as_before(after_first, repeated=True)
    subject.state.assert_all_free()


@check(
    "RPC-018",
    "After NodePrepareResources calls that were given up, a retry succeeds and unprepare frees the device",
    source=sources.ABANDONED_CALL_HOLDS_NOTHING,
    hint="Stop work when the call's context ends, or make unprepare wait for it.",
    needs=CALLS,
    after=("RPC-001", *FREES),
    takes=6,
    provokes=Cause.UNDELIVERED | Cause.LEFT_BEHIND | Cause.REFUSED | Cause.TIMED_OUT,
    each_kind=True,
)
def test_cancelled_calls(subject: Subject, measure: Measure) -> None:
    claim = subject.held_claim()
    usual = subject.prepared(claim).seconds
    subject.unprepared(claim)

    given_up = subject.wire.prepare_and_give_up(claim, usual)

    measure("calls given up", given_up)
    subject.require(given_up, "every call was answered before it could be given up")
    subject.delivery.assert_prepared(subject.wire.prepare_with_retries(claim), claim)
    subject.wire.unprepare_with_retries(claim)
    subject.state.assert_stays_as_before(usual + Deadline.SETTLE.seconds)
    subject.state.assert_all_free()


@check(
    "RPC-019",
    "NodeUnprepareResources for one claim leaves another prepared",
    source=sources.CLAIMS_ARE_INDEPENDENT,
    hint="Keep each claim's state and CDI spec apart from the others'.",
    needs=CALLS,
    requires=(DriverFeature.SEVERAL_CLAIMS,),
    after=FREES,
    takes=7,
    provokes=Cause.UNDELIVERED,
    each_kind=True,
)
def test_claims_are_independent(subject: Subject) -> None:
    first = subject.held_claim()
    subject.prepared(first)
    second = subject.running_pod()

    subject.wire.unprepare_with_retries(first)

    subject.assert_has_device(second)
    subject.claims.delete(first)
    subject.state.assert_only_held(subject.claims.of(second))


def refusal_of_twin(subject: Subject, of: ClaimRef) -> str | None:
    claim = subject.claims.twin(of)
    subject.claims.wait_for_binding_conditions(claim)
    answer = subject.wire.prepare_unless_refused(claim)
    if answer.errors:
        subject.state.forget(claim)
    else:
        subject.delivery.assert_prepared(answer, claim)
    subject.wire.unprepare_with_retries(claim)
    subject.claims.delete(claim)
    return f"One claim for {claim.devices_in_words} is refused.\n{answer}" if answer.errors else None


def assert_each_is_free(subject: Subject, batch: list[ClaimRef]) -> None:
    for claim in map(subject.claims.twin, batch):
        subject.claims.wait_for_binding_conditions(claim)
        subject.state.assert_serves([claim])
        subject.claims.delete(claim)


@check(
    "RPC-024",
    "Every device, up to 64, is prepared beside all the others, and up to 32 are in one claim",
    source=sources.PREPARE_SUCCEEDS,
    hint="The scheduler gives out every device that the ResourceSlices list, the last free one too. Serve it, or do "
    "not publish it.",
    needs=CALLS,
    after=("LIFE-006", "LIFE-014"),
    takes=6,
    provokes=Cause.REFUSED | Cause.UNDELIVERED,
    step=DiscoveryStep.PREPARE_ALL_THAT_FIT,
    each_kind=True,
)
def test_every_device(subject: Subject) -> None:
    refusals: list[str] = []
    for batch in subject.devices.batches(most=64):
        # The last first: in their order, a driver that gives out its first free device would look right.
        answers = {claim: subject.assert_served(claim) for claim in reversed(batch)}

        for claim in batch:
            # Neither the claims that came after it nor those that have gone have taken anything from it.
            subject.delivery.assert_prepared(answers[claim], claim)
            subject.wire.unprepare_with_retries(claim)
        # What only NRI delivers is for LIFE-007 to count.
        subject.devices.count(batch if subject.has(DriverFeature.CDI) else [])
        larger = subject.devices.together(batch) if len(batch) > 2 else []
        refused = [refusal for claim in larger if (refusal := refusal_of_twin(subject, claim))]
        if refused or not larger:
            assert_each_is_free(subject, batch)
        refusals += refused
        subject.claims.delete(*batch)
    with recommended():
        assert not refusals, "\n".join(refusals)
