"""What the driver keeps track of across calls on its socket."""

from dra_conformance import Needs, Subject, check, sources

CALLS = Needs(touches_driver=True)
PREPARES = ("LIFE-002", "RPC-017")
UNPREPARES = ("LIFE-005", "RPC-017")


@check(
    "RPC-014",
    "It copes with concurrent calls",
    source=sources.PLUGIN_HELPER,
    hint="The kubelet prepares for several pods at once. Lock the state that calls share.",
    needs=CALLS,
    after=("RPC-001", "RPC-002"),
    takes=3,
)
def test_concurrent_calls(subject: Subject) -> None:
    claims = subject.held_claims(at_most=2)

    subject.wire.prepare_at_once(claims * 4)

    # An error is a fair answer under pressure, since the kubelet retries. The retry must then work.
    subject.assert_survived()
    retry = subject.wire.prepare(*claims)
    assert retry.errors == [], "After concurrent calls, prepare fails"
    assert subject.unresolved(retry) == []
    subject.wire.unprepare_at_once(claims * 4)
    assert subject.wire.unprepare(*claims).errors == [], "After concurrent calls, unprepare fails"


@check(
    "RPC-015",
    "A device that is prepared for one claim is refused to another",
    level="should",
    source=sources.PLUGIN_HELPER,
    hint="After a forced pod deletion the scheduler gives the device out again. Check your own records first.",
    needs=CALLS,
    after=PREPARES,
    takes=2,
)
def test_overlap(subject: Subject) -> None:
    claim = subject.held_claim()
    subject.offers(claim.is_exclusive, "its devices can be allocated to several claims")
    subject.prepared(claim)

    answer = subject.wire.prepare(subject.claims.twin(claim))

    assert answer.errors, f"{sorted(claim.device_names)} was prepared for a second claim too"


@check(
    "RPC-016",
    "Unprepare leaves nothing behind",
    source=sources.KEP_4381,
    hint="Remove the claim's CDI spec, and undo all else that prepare did.",
    needs=CALLS,
    after=UNPREPARES,
    takes=2,
)
def test_nothing_left(subject: Subject) -> None:
    state = subject.hardware_state()
    claim = subject.held_claim()
    subject.prepared(claim)
    subject.offers(
        subject.leftovers() or subject.profile.hooks.inspect, "it has no CDI file a claim, nor an inspect hook"
    )

    subject.unprepared(claim)

    subject.assert_nothing_left(state)


@check(
    "RPC-018",
    "A call that is given up does not hold the device",
    source=sources.KUBELET_PLUGIN,
    hint="Stop work when the call's context ends, or make unprepare wait for it.",
    needs=CALLS,
    after=("RPC-001", "RPC-016", "LIFE-006"),
    takes=5,
)
def test_cancelled_calls(subject: Subject) -> None:
    claim = subject.held_claim()

    for seconds in (0.002, 0.01, 0.05, 0.15):
        subject.wire.prepare(claim, seconds=seconds)

    assert subject.wire.prepare(claim).errors == [], "After calls that were given up, prepare fails"
    assert subject.wire.unprepare(claim).errors == [], "After calls that were given up, unprepare fails"
    # A pod's start is time enough for work that went on in the background to land.
    subject.pod_without_claim()
    assert subject.leftovers() == [], "Work of a call that was given up landed after unprepare"
    assert subject.wire.prepare(subject.claims.twin(claim)).errors == [], "The device is still held"


@check(
    "RPC-019",
    "Unpreparing one claim leaves another prepared",
    source=sources.KEP_4381,
    hint="Keep each claim's state and CDI spec apart from the others'.",
    needs=CALLS,
    after=("RPC-010", "RPC-016"),
    takes=3,
)
def test_claims_are_independent(subject: Subject) -> None:
    state = subject.hardware_state()
    first, second = subject.held_claim(), subject.held_claim(spare=True)
    subject.prepared(first)
    answer = subject.prepared(second)

    assert subject.wire.unprepare(first).errors == []

    assert subject.unresolved(answer) == [], "Unpreparing one claim took away the other's CDI devices"
    assert subject.wire.unprepare(second).errors == []
    subject.assert_nothing_left(state)


@check(
    "RPC-020",
    "Each invalid configuration is refused",
    level="should",
    source=sources.API_TYPES,
    hint="Validate your own opaque parameters in prepare, and return the error.",
    needs=CALLS,
    after=UNPREPARES,
    takes=2,
)
def test_invalid_configs(subject: Subject) -> None:
    subject.offers(subject.profile.configs.invalid, "the profile has no invalid configs")

    for config in subject.profile.configs.invalid:
        claim = subject.held_claim(configs=[config])

        assert subject.wire.prepare(claim).errors, f"The invalid configuration {config} was accepted"
        subject.free(claim)


@check(
    "RPC-021",
    "A configuration with an unknown field is refused",
    level="should",
    source=sources.API_TYPES,
    hint="Decode opaque parameters strictly, so that a misspelt field is not silently dropped.",
    needs=CALLS,
    after=PREPARES,
    takes=2,
)
def test_stray_field(subject: Subject) -> None:
    valid = subject.profile.configs.valid
    config = (valid[0] if valid else {}) | {"draConformanceStrayField": True}

    answer = subject.wire.prepare(subject.held_claim(configs=[config]))

    assert answer.errors, f"The configuration {config} was accepted"


@check(
    "RPC-022",
    "Failed prepares, retried and then unprepared, leave nothing behind",
    source=sources.KEP_4381,
    hint="Roll back when prepare fails, or record each step before you take it so that unprepare can undo it.",
    needs=CALLS,
    after=("RPC-003", "RPC-016"),
    takes=2,
)
def test_failed_prepare_leaves_nothing(subject: Subject) -> None:
    state = subject.hardware_state()
    config = (subject.profile.configs.invalid or [{"draConformanceStrayField": True}])[0]
    claim = subject.held_claim(configs=[config])

    failures = [subject.wire.prepare(claim).errors for _ in range(5)]

    subject.offers(all(failures), "no configuration is known that makes its prepare fail")
    assert subject.wire.unprepare(claim).errors == []
    subject.assert_nothing_left(state)


@check(
    "RPC-023",
    "Of two configurations, the same one wins every time",
    level="should",
    source=sources.API_TYPES,
    hint="Apply configurations in the order of the allocation. In Go, do not range over a map to do it.",
    needs=CALLS,
    after=("RPC-010", "LIFE-011"),
    takes=3,
)
def test_config_precedence(subject: Subject) -> None:
    configs = subject.profile.configs.valid[:2]
    subject.offers(len(configs) == 2, "the profile has fewer than two valid configs")
    control = subject.edits_over_repeats(configs[:1], times=2)
    subject.offers(control[0] and control[0] == control[1], "its CDI edits are empty, or differ with one config too")

    edits = subject.edits_over_repeats(configs, times=8)

    assert all(later == edits[0] for later in edits), f"The same claim got different edits: {edits}"
