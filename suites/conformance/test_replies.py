"""What the driver answers when its socket is called as the kubelet would call it."""

from collections.abc import Callable
from functools import partial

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
    hinting,
    hold,
    passing_of,
    recommended,
    shown,
    sources,
    wait_for,
    with_pools,
)

CALLS = Needs(touches_driver=True)
PREPARES = ("LIFE-002",)
DELIVERS = ("LIFE-003",)
UNPREPARES = ("LIFE-005",)
KUBELET_CALL_SECONDS = 45
DOES_WORK = (DriverFeature.DEVICES_IN_REPLY, DriverFeature.NRI, DriverFeature.STATE_FILES)


def checked_call(call: Callable[..., Answer], claims: list[ClaimRef]) -> Answer:
    """A call may fail as a whole, as the Go helper's does when it cannot read one of the claims."""
    answer, asked = call(*claims), {claim.uid for claim in claims}
    fails_as_a_whole = answer.code and (answer.refuses(claims[0]) or answer.code == "UNAVAILABLE")
    assert fails_as_a_whole or set(answer.entries) == asked, (
        f"Asked for {len(asked)} claims, and did not get one entry for each.\n{answer}"
    )
    return answer


def assert_refused(subject: Subject, claim: ClaimRef, what: str) -> None:
    answer = subject.wire.prepare_for_refusal(claim)
    # With nothing to do for any claim, a driver need not read one, and its success withholds nothing from a pod.
    does_nothing = not (answer.errors or answer.devices or any(map(subject.has, DOES_WORK)))
    subject.offers(not does_nothing, "its NodePrepareResources does nothing for any claim")
    assert answer.refuses(claim), f"{what} was not refused.\n{answer}"


@check(
    "RPC-001",
    "A repeated NodePrepareResources gives the same devices, CDI ids and edits",
    source=sources.PREPARE_IS_IDEMPOTENT,
    hint="Answer a repeated call from the claim's record, and do not choose anew. The kubelet repeats it after any "
    "error, time-out or restart.",
    needs=CALLS,
    after=DELIVERS,
    takes=2,
    quick=True,
    each_kind=True,
)
def test_prepare_is_idempotent(subject: Subject) -> None:
    claim = subject.held_claim()
    first = subject.prepared(claim)
    edits = subject.delivery.specs().edits(first.cdi_ids)

    for _ in range(3):
        repeat = subject.wire.prepare(claim)

        assert not repeat.errors, f"A repeated prepare failed.\n{repeat}"
        assert repeat.device_names == first.device_names, (
            f"A repeated prepare gave other devices.\n{repeat}\nFirst reply: {first.reply}"
        )
        assert set(repeat.cdi_ids) == set(first.cdi_ids), (
            f"A repeated prepare gave other CDI ids.\n{repeat}\nFirst reply: {first.reply}"
        )
        now = subject.delivery.specs().edits(repeat.cdi_ids)
        assert now == edits, f"A repeated prepare changed the CDI edits {shown(edits - now)} to {shown(now - edits)}"


@check(
    "RPC-002",
    "A repeated NodeUnprepareResources succeeds",
    source=sources.UNPREPARE_IS_IDEMPOTENT,
    hint="Succeed when there is nothing left to undo.",
    needs=CALLS,
    after=UNPREPARES,
    takes=2,
    quick=True,
    each_kind=True,
)
def test_unprepare_is_idempotent(subject: Subject) -> None:
    claim = subject.held_claim()
    subject.prepared(claim)
    subject.unprepared(claim)

    for _ in range(3):
        answer = subject.wire.unprepare(claim)

        assert not answer.errors, f"A repeated unprepare failed.\n{answer}"


@check(
    "RPC-003",
    "NodeUnprepareResources succeeds for a claim that was never prepared, or never existed",
    source=sources.UNPREPARED_CLAIM_IS_NO_ERROR,
    hint="The kubelet unprepares after a failed prepare too. Treat an unknown claim as already undone.",
    needs=CALLS,
    after=("LIFE-001",),
    takes=2,
    quick=True,
    each_kind=True,
)
def test_unprepare_unknown(subject: Subject) -> None:
    never_prepared = subject.wire.unprepare(subject.held_claim())
    unknown = subject.wire.unprepare(subject.claims.unknown())

    assert not never_prepared.errors, f"Unpreparing a claim that was never prepared failed.\n{never_prepared}"
    assert not unknown.errors, f"Unpreparing an unknown claim failed.\n{unknown}"


@check(
    "RPC-004",
    "NodeUnprepareResources succeeds after the claim is deleted",
    source=sources.UNPREPARE_NEEDS_NO_CLAIM,
    hint="Store what unprepare needs when you prepare. Do not fetch the claim again.",
    needs=CALLS,
    after=UNPREPARES,
    takes=2,
    quick=True,
    each_kind=True,
)
def test_unprepare_deleted(subject: Subject) -> None:
    claim = subject.held_claim()
    subject.prepared(claim)
    subject.claims.delete(claim)

    answer = subject.wire.unprepare(claim)

    assert not answer.errors, f"Unpreparing a deleted claim failed.\n{answer}"


@check(
    "RPC-005",
    "A reply holds exactly one entry for each claim asked for",
    source=sources.ONE_ENTRY_PER_CLAIM,
    hint="The kubelet sends all of a pod's claims in one call. Answer each under its UID, with a result or an error.",
    needs=CALLS,
    after=DELIVERS,
    takes=3,
    quick=True,
    each_kind=True,
)
def test_batches(subject: Subject) -> None:
    real, unknown = subject.held_claims(at_most=2), subject.claims.unknown()

    for claim in real:
        subject.claims.wait_for_binding_conditions(claim)

    for call in (subject.wire.prepare, subject.wire.unprepare):
        # The kubelet retries, so a driver may refuse while it is busy or has yet to see an allocation.
        with hinting("The kubelet sends all of a pod's claims in one call. Serve each, as if it came alone."):
            wait_for(
                f"a call for {len(real)} good claims to succeed",
                partial(checked_call, call, real),
                lambda answer: not answer.errors,
                Deadline.DRIVER_REACTION,
                describe=repr,
            )
        checked_call(call, [*real, unknown])
        subject.assert_survived()


@check(
    "RPC-006",
    "A call for no claims succeeds, with no entries",
    level="should",
    source=sources.ONE_ENTRY_PER_CLAIM,
    hint="The kubelet sends no empty calls, and liveness probes do. Answer them with an empty reply.",
    needs=CALLS,
    after=("REG-001",),
    takes=1,
    provokes=Cause.EXITED | Cause.TIMED_OUT,
    quick=True,
)
def test_empty_call(subject: Subject) -> None:
    for call in (subject.wire.prepare, subject.wire.unprepare):
        answer = call()

        assert not any([answer.code, answer.entries]), f"An empty call got an error or entries.\n{answer}"


@check(
    "RPC-007",
    "NodePrepareResources refuses a claim that does not exist",
    source=sources.FAILURE_IS_REPORTED,
    hint="Return a gRPC error or a per-claim error, at once. Success lets the pod start without its device.",
    needs=CALLS,
    after=PREPARES,
    takes=1,
    provokes=Cause.TIMED_OUT,
    quick=True,
)
def test_prepare_unknown(subject: Subject) -> None:
    assert_refused(subject, subject.claims.unknown(), "An unknown claim")


@check(
    "RPC-008",
    "NodePrepareResources refuses a claim that was replaced by another of its name",
    source=sources.REPLACED_CLAIM_IS_REFUSED,
    hint="Compare the UID of the claim that you fetch with the one in the call.",
    needs=CALLS,
    after=DELIVERS,
    takes=2,
    quick=True,
    each_kind=True,
)
def test_prepare_replaced(subject: Subject) -> None:
    claim = subject.held_claim()
    # The control: with the right UID it is served, so a refusal is for the UID.
    subject.prepared(claim)
    subject.unprepared(claim)

    assert_refused(subject, claim.with_another_uid(), "A replaced claim")


@check(
    "RPC-009",
    "Each device in a reply is an allocated one, by pool, name and request",
    source=sources.REPLY_NAMES_POOL_AND_DEVICE,
    hint="List each allocation result with its pool_name, device_name and request. Health is matched by them.",
    needs=CALLS,
    requires=(DriverFeature.DEVICES_IN_REPLY,),
    after=PREPARES,
    takes=2,
    quick=True,
    each_kind=True,
)
def test_devices_in_reply(subject: Subject) -> None:
    claim = subject.held_claim(devices=2 if subject.has(DriverFeature.SEVERAL_DEVICES) else 1)

    answer = subject.wire.prepare_with_retries(claim)

    assert set(answer.device_names) <= claim.device_names, (
        f"The reply has other devices than what was allocated: {with_pools(claim.device_names)}.\n{answer}"
    )
    allocated = {(result["pool"], result["device"], result["request"].partition("/")[0]) for result in claim.results}
    named = {(device.pool, device.name, request) for device in answer.devices_for(claim) for request in device.requests}
    in_words = shown({f"{pool}/{name} for {request}" for pool, name, request in allocated})
    with hinting("Put into request_names the request of the device's own result, without any subrequest."):
        assert named <= allocated, (
            f"The reply gives devices to other requests than the allocation: {in_words}.\n{answer}"
        )
    # A pod runs without them, but their health cannot show in its status.
    left_out = claim.device_names - set(answer.device_names)
    with recommended():
        assert not left_out, f"The reply leaves out {with_pools(left_out)}, which was allocated.\n{answer}"


@check(
    "RPC-010",
    "The CDI ids in a reply are well formed, and resolve to valid specs",
    source=sources.CDI_SPECS_EXIST,
    hint="Write the spec to /var/run/cdi before you answer, with the kind and the device name that the id has.",
    needs=CALLS,
    requires=(DriverFeature.CDI,),
    after=PREPARES,
    takes=2,
    quick=True,
    each_kind=True,
)
def test_cdi_ids_resolve(subject: Subject) -> None:
    answer = subject.wire.prepare_with_retries(subject.held_claim())

    with hinting("Return each device's CDI ids in cdi_device_ids. Without them the runtime applies no spec."):
        assert answer.cdi_ids, f"The reply has no CDI id.\n{answer}"
    specs = subject.delivery.specs()
    problems = list(filter(None, map(specs.problem_with, answer.cdi_ids)))
    assert not problems, f"CDI ids do not resolve: {'; '.join(dict.fromkeys(problems))}\n{answer}"
    faults = dict.fromkeys(fault for cdi_id in answer.cdi_ids for fault in specs.rejections(cdi_id))
    with hinting("Write the spec with the CDI library, which validates it and works out its cdiVersion."):
        assert not faults, f"A container runtime rejects the CDI spec: {'; '.join(list(faults)[:10])}\n{answer}"


@check(
    "RPC-011",
    "A device's next claim gets new CDI names",
    level="should",
    source=sources.CDI_NAMES_ARE_NOT_REUSED,
    hint="Put the claim's UID in the name: a runtime may still have the old spec cached.",
    needs=CALLS,
    requires=(DriverFeature.CDI, DriverFeature.CDI_SPEC_PER_CLAIM),
    after=UNPREPARES,
    takes=2,
    quick=True,
    each_kind=True,
)
def test_cdi_names_are_fresh(subject: Subject) -> None:
    claim = subject.held_claim()
    first = subject.prepared(claim).cdi_ids
    subject.unprepared(claim)

    second = subject.prepared(subject.claims.twin(claim)).cdi_ids

    # Ids for edits that all claims have in common may stay.
    assert set(second) - set(first), f"Both claims got the same CDI ids: {shown(second)}"


@check(
    "RPC-012",
    "NodePrepareResources ignores another driver's devices and configuration in the claim",
    source=sources.RESULTS_NAME_THEIR_DRIVER,
    hint="The kubelet sends a claim to each of its drivers. Skip results and configs whose driver is not yours.",
    needs=CALLS,
    after=DELIVERS,
    takes=2,
    provokes=Cause.PREPARE_FAILED,
    quick=True,
    each_kind=True,
)
def test_foreign_devices(subject: Subject) -> None:
    mixed = subject.claims.twin(subject.held_claim(), with_foreign_devices=True)
    subject.claims.wait_for_binding_conditions(mixed)

    answer = subject.wire.prepare_with_retries(mixed)

    assert "foreign" not in answer.request_names, f"The reply has a device for another driver's request.\n{answer}"
    assert "foreign-device" not in [name for _, name in answer.device_names], (
        f"The reply has another driver's device.\n{answer}"
    )
    subject.delivery.assert_prepared(answer, mixed)


@check(
    "RPC-013",
    "Another driver's entry in the claim's status.devices is left alone",
    source=sources.STATUS_ENTRIES_ARE_OWNED,
    hint="Update only your own entries of status.devices, best by server-side apply.",
    needs=CALLS,
    after=("RPC-012",),
    takes=6,
)
def test_foreign_status(subject: Subject) -> None:
    mixed = subject.claims.twin(subject.held_claim(), with_foreign_devices=True)
    subject.claims.wait_for_binding_conditions(mixed)
    other = subject.status.other_writer(mixed)
    other.write()

    for step in (subject.prepared, subject.unprepared):
        step(mixed)

        hold(
            "the other driver's entry to stay in status.devices",
            other.damage,
            lambda damage: not damage,
            until=passing_of(Deadline.SETTLE.seconds),
        )


@check(
    "RPC-017",
    "NodePrepareResources answers within the kubelet's 45 s",
    source=sources.CALLS_TIME_OUT,
    hint="Keep prepare light. Do slow work beforehand, or use binding conditions.",
    needs=CALLS,
    after=("LIFE-001",),
    takes=2,
    provokes=Cause.TIMED_OUT,
    step=DiscoveryStep.TIME_PREPARE,
)
def test_prepare_in_time(subject: Subject, measure: Measure) -> None:
    claim = subject.held_claim()

    answer = subject.wire.prepare(claim, seconds=KUBELET_CALL_SECONDS)

    measure("prepare took", answer.seconds, "s")
    assert not answer.timed_out, f"Prepare did not answer within 45 s.\n{answer}"
    subject.require(not answer.errors, f"prepare failed, so the time of its work is not known: {answer.reply}")
