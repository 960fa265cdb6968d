"""What the driver answers when its socket is called as the kubelet would call it."""

from dra_conformance import Measure, Needs, Subject, check, sources

CALLS = Needs(touches_driver=True)
PREPARES = ("LIFE-002", "RPC-017")
UNPREPARES = ("LIFE-005", "RPC-017")


@check(
    "RPC-001",
    "Prepare is idempotent",
    source=sources.PLUGIN_HELPER,
    hint="Answer a repeated prepare as the first. The kubelet repeats it after any error, time-out or restart.",
    needs=CALLS,
    after=PREPARES,
    takes=2,
)
def test_prepare_is_idempotent(subject: Subject) -> None:
    claim = subject.held_claim()
    first = subject.prepared(claim)

    for _ in range(3):
        repeat = subject.wire.prepare(claim)

        assert repeat.errors == [], "A repeated prepare failed"
        assert repeat.device_names == first.device_names, "A repeated prepare gave other devices"


@check(
    "RPC-002",
    "Unprepare is idempotent",
    source=sources.KEP_4381,
    hint="Succeed when there is nothing left to undo.",
    needs=CALLS,
    after=UNPREPARES,
    takes=2,
)
def test_unprepare_is_idempotent(subject: Subject) -> None:
    claim = subject.held_claim()
    subject.prepared(claim)
    subject.unprepared(claim)

    for _ in range(3):
        assert subject.wire.unprepare(claim).errors == [], "A repeated unprepare failed"


@check(
    "RPC-003",
    "Unpreparing a claim that was never prepared, or never existed, succeeds",
    source=sources.PLUGIN_HELPER,
    hint="The kubelet unprepares after a failed prepare too. Treat an unknown claim as already undone.",
    needs=CALLS,
    after=UNPREPARES,
    takes=2,
)
def test_unprepare_unknown(subject: Subject) -> None:
    never_prepared = subject.held_claim()

    assert subject.wire.unprepare(never_prepared).errors == [], "Unpreparing a claim that was never prepared failed"
    assert subject.wire.unprepare(subject.claims.unknown()).errors == [], "Unpreparing an unknown claim failed"


@check(
    "RPC-004",
    "Unprepare works after the claim is deleted",
    source=sources.PLUGIN_HELPER,
    hint="Store what unprepare needs when you prepare. Do not fetch the claim again.",
    needs=CALLS,
    after=UNPREPARES,
    takes=2,
)
def test_unprepare_deleted(subject: Subject) -> None:
    claim = subject.held_claim()
    subject.prepared(claim)

    subject.claims.delete(claim)

    assert subject.wire.unprepare(claim).errors == [], "Unpreparing a deleted claim failed"


@check(
    "RPC-005",
    "A reply holds exactly one entry for each claim asked for",
    source=sources.DRA_PROTO,
    hint="The kubelet sends all of a pod's claims in one call. Answer each under its UID, with a result or an error.",
    needs=CALLS,
    after=PREPARES,
    takes=3,
)
def test_batches(subject: Subject) -> None:
    real = subject.held_claims(at_most=2)
    mixed = [*real, subject.claims.unknown()]

    answers = [subject.wire.prepare(*real), subject.wire.prepare(*mixed), subject.wire.unprepare(*mixed)]

    for answer in answers:
        asked = {claim.uid for claim in answer.asked}
        assert answer.code or set(answer.entries) == asked, f"Asked for {sorted(asked)}, and got entries {answer}"
    assert answers[0].code is None, f"A call for {len(real)} good claims failed: {answers[0]}"


@check(
    "RPC-006",
    "A call for no claims gets no entries, and does no harm",
    source=sources.DRA_PROTO,
    hint="Liveness probes send empty calls. Answer them with an empty reply.",
    needs=CALLS,
    after=("REG-001",),
    takes=1,
)
def test_empty_call(subject: Subject) -> None:
    assert subject.wire.prepare().entries == {}
    assert subject.wire.unprepare().entries == {}
    subject.assert_survived()


@check(
    "RPC-007",
    "Preparing a claim that does not exist is reported as a failure",
    source=sources.KEP_4381,
    hint="Return a gRPC error or a per-claim error. Success lets the pod start without its device.",
    needs=CALLS,
    after=("REG-001",),
    takes=1,
)
def test_prepare_unknown(subject: Subject) -> None:
    answer = subject.wire.prepare(subject.claims.unknown())

    assert answer.errors, f"Preparing an unknown claim succeeded: {answer}"


@check(
    "RPC-008",
    "Preparing a claim that was replaced by another of its name is reported as a failure",
    source=sources.DRA_PROTO,
    hint="Compare the UID of the claim that you fetch with the one in the call.",
    needs=CALLS,
    after=PREPARES,
    takes=2,
)
def test_prepare_replaced(subject: Subject) -> None:
    replaced = subject.held_claim().with_another_uid()

    answer = subject.wire.prepare(replaced)

    assert answer.errors, f"Preparing a replaced claim succeeded: {answer}"


@check(
    "RPC-009",
    "Each device in a reply has the pool and name of an allocated one",
    source=sources.DRA_PROTO,
    hint="Copy pool_name and device_name from the allocation result. Health is matched by them.",
    needs=CALLS,
    after=PREPARES,
    takes=2,
)
def test_devices_in_reply(subject: Subject) -> None:
    claim = subject.held_claim()

    answer = subject.prepared(claim)

    assert set(answer.device_names) <= claim.device_names, f"The reply names devices that were not allocated: {answer}"


@check(
    "RPC-010",
    "Its CDI ids are well formed and resolve",
    source=sources.PLUGIN_HELPER,
    hint="Write the spec to /var/run/cdi before you answer, with the kind and the device name that the id has.",
    needs=CALLS,
    after=PREPARES,
    takes=2,
)
def test_cdi_ids_resolve(subject: Subject) -> None:
    answer = subject.prepared(subject.held_claim())

    subject.offers(answer.cdi_ids, "it returns no CDI ids")
    assert subject.unresolved(answer) == [], "CDI ids do not resolve"


@check(
    "RPC-011",
    "A device's next claim gets new CDI names",
    level="should",
    source=sources.PLUGIN_HELPER,
    hint="Put the claim's UID in the name: a runtime may still have the old spec cached.",
    needs=CALLS,
    after=UNPREPARES,
    takes=2,
)
def test_cdi_names_are_fresh(subject: Subject) -> None:
    claim = subject.held_claim()
    first = subject.prepared(claim).cdi_ids
    subject.offers(first, "it returns no CDI ids")
    subject.unprepared(claim)

    second = subject.prepared(subject.claims.twin(claim)).cdi_ids

    # Ids for edits that all claims have in common may stay.
    assert set(second) - set(first), f"Both claims got the same CDI ids: {second}"


@check(
    "RPC-012",
    "Another driver's devices and configuration in the claim are ignored",
    source=sources.KUBELET_MANAGER,
    hint="The kubelet sends a claim to each of its drivers. Skip results and configs whose driver is not yours.",
    needs=CALLS,
    after=PREPARES,
    takes=2,
)
def test_foreign_devices(subject: Subject) -> None:
    claim = subject.held_claim()
    mixed = subject.claims.twin(claim, with_foreign_devices=True)

    answer = subject.wire.prepare(mixed)

    assert answer.errors == [], "Preparing a claim that also holds another driver's devices failed"
    assert "foreign" not in answer.request_names, f"The reply has a device for another driver's request: {answer}"
    assert "foreign-device" not in [name for _, name in answer.device_names], (
        f"The reply has another's device: {answer}"
    )


@check(
    "RPC-013",
    "Another driver's entry in the claim's status is left alone",
    source=sources.API_TYPES,
    hint="Update only your own entries of status.devices, best by server-side apply.",
    needs=CALLS,
    after=("RPC-012",),
    takes=4,
)
def test_foreign_status(subject: Subject) -> None:
    mixed = subject.claims.twin(subject.held_claim(), with_foreign_devices=True)
    other_driver = subject.claims.set_foreign_status(mixed)

    subject.prepared(mixed)

    # A pod's start is time enough for a write that prepare set off in the background.
    subject.pod_without_claim()
    assert other_driver in subject.claims.drivers_in_status(mixed), "The other driver's entry in status.devices is gone"


@check(
    "RPC-017",
    "Prepare answers within the kubelet's 45 s",
    source=sources.KUBELET_PLUGIN,
    hint="Keep prepare light. Do slow work beforehand, or use binding conditions.",
    needs=CALLS,
    after=("LIFE-001",),
    takes=2,
)
def test_prepare_in_time(subject: Subject, measure: Measure) -> None:
    answer = subject.wire.prepare(subject.held_claim())

    measure("prepare took", answer.seconds, "s")
    assert answer.code != "DEADLINE_EXCEEDED", "Prepare did not answer within 45 s"
