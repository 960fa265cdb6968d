"""Opaque configuration, and prepares that fail."""

import json

from dra_conformance import (
    Cause,
    ConformanceFeature,
    DiscoveryStep,
    DriverFeature,
    Needs,
    Subject,
    check,
    set_up,
    sources,
)
from dra_conformance.kube.kinds import Object

CALLS = Needs(touches_driver=True)
SERVES = ("LIFE-005",)


@check(
    "LIFE-011",
    "Each valid configuration gives a pod its device, and meets its expectation",
    source=sources.CONFIGS_REACH_THE_DRIVER,
    hint="The driver refuses parameters that the profile lists as valid, or accepts them and does not apply them.",
    requires=(DriverFeature.VALID_CONFIGS,),
    feature=ConformanceFeature.OPAQUE_CONFIGURATION,
    after=("LIFE-004", "LIFE-005"),
    takes=8,
    provokes=Cause.PREPARE_FAILED,
    each_kind=True,
)
def test_valid_configs(subject: Subject) -> None:
    for config in subject.configuration.valid:
        pod = subject.pod(subject.claims.new(configs=[config]))

        subject.assert_has_device(pod)
        subject.configuration.assert_as_expected(config, pod)
        subject.release(pod)


@check(
    "CFG-006",
    "A running pod's configuration still meets its expectation after the driver restarts",
    source=sources.CONFIGS_REACH_THE_DRIVER,
    hint="At start, leave the devices of prepared claims as they are, or set them up again from your checkpoint.",
    needs=CALLS,
    feature=ConformanceFeature.OPAQUE_CONFIGURATION,
    after=("LIFE-011", "REC-001"),
    takes=4,
    each_kind=True,
)
def test_expectation_after_restart(subject: Subject) -> None:
    subject.offers(subject.configuration.with_expectations, "the profile has no `configs.expectations`")
    for config in subject.configuration.with_expectations:
        pod = subject.running_pod(subject.claims.new(configs=[config]))
        with set_up():
            subject.configuration.assert_as_expected(config, pod)

        subject.restart(kill=False)
        subject.published()

        subject.configuration.assert_as_expected(config, pod)
        subject.release(pod)


def assert_refused(subject: Subject, config: Object) -> None:
    with set_up():
        claim = subject.claims.held_unless_denied([config])
    if claim is None:
        # The driver's admission webhook has refused it, so no pod can come to depend on it.
        return

    answer = subject.wire.prepare_for_refusal(claim)

    assert answer.refuses(claim), f"The configuration {json.dumps(config)} was not refused.\n{answer}"
    subject.free(claim)


@check(
    "RPC-020",
    "NodePrepareResources refuses each invalid configuration",
    level="should",
    source=sources.CONFIGS_ARE_VALIDATED,
    hint="Validate your own opaque parameters in prepare, and return the error.",
    needs=CALLS,
    requires=(DriverFeature.INVALID_CONFIGS,),
    feature=ConformanceFeature.OPAQUE_CONFIGURATION,
    after=SERVES,
    takes=2,
    quick=True,
)
def test_invalid_configs(subject: Subject) -> None:
    for config in subject.profile.configs.invalid:
        assert_refused(subject, config)


@check(
    "RPC-021",
    "NodePrepareResources refuses a valid configuration with an unknown field added",
    level="should",
    source=sources.UNKNOWN_FIELDS_ARE_REFUSED,
    hint="Decode opaque parameters strictly, so that a misspelt field is not silently dropped.",
    needs=CALLS,
    requires=(DriverFeature.VALID_CONFIGS,),
    feature=ConformanceFeature.OPAQUE_CONFIGURATION,
    after=("LIFE-011",),
    takes=2,
)
def test_stray_field(subject: Subject) -> None:
    assert_refused(subject, subject.configuration.valid[0] | {"draConformanceStrayField": True})


@check(
    "CFG-007",
    "The driver answers a valid configuration that lacks any one key, and does not crash",
    source=sources.INCOMPLETE_CONFIG_IS_SURVIVED,
    hint="Whoever can create a claim can send this. Give each optional field a default before you validate or use it.",
    needs=CALLS,
    requires=(DriverFeature.VALID_CONFIGS,),
    feature=ConformanceFeature.OPAQUE_CONFIGURATION,
    after=("LIFE-011",),
    takes=2,
    provokes=Cause.EXITED | Cause.UNAVAILABLE | Cause.TIMED_OUT,
)
def test_incomplete_configs(subject: Subject) -> None:
    subject.offers(configs := subject.configuration.incomplete(), "the valid configurations have no key")
    for config in configs:
        with set_up():
            claim = subject.claims.held_unless_denied([config])
        if claim:
            answer = subject.wire.prepare_for_refusal(claim)

            assert not answer.errors or answer.refuses(claim), f"No answer for {json.dumps(config)}.\n{answer}"
            subject.free(claim)


def fail_by_config(subject: Subject, config: Object) -> None:
    claim = subject.held_claim(configs=[config])
    for _ in range(3):
        answer = subject.wire.prepare(claim)
        assert answer.refuses(claim), (
            f"The configuration {json.dumps(config)} was refused before, and now it is not.\n{answer}"
        )
    subject.wire.unprepare_with_retries(claim)
    subject.claims.delete(claim)


def fail_by_cdi_write(subject: Subject, *, retry: bool) -> bool:
    """Whether the call did fail. The claim takes all of its device, so that the retry has no other share to take."""
    claim = subject.claims.held(size=subject.discovered.whole_device)
    with subject.disruptions.read_only_cdi_folders():
        answer = subject.wire.prepare(claim)
        if not answer.refuses(claim):
            subject.delivery.assert_prepared(answer, claim)
    if retry:
        subject.delivery.assert_prepared(subject.wire.prepare_with_retries(claim), claim)
    subject.wire.unprepare_with_retries(claim)
    subject.claims.delete(claim)
    return answer.refuses(claim)


@check(
    "RPC-022",
    "A NodePrepareResources that failed holds nothing back: its retry succeeds, and unprepare leaves nothing",
    source=sources.FAILED_PREPARE_IS_UNDONE,
    hint="Roll back when a step of prepare fails, such as writing the CDI spec. Or record each step under the "
    "claim's UID before you take it, so that a retry reuses it and unprepare undoes it.",
    needs=CALLS,
    requires=(DriverFeature.FAILING_PREPARE,),
    after=("LIFE-006",),
    takes=6,
    provokes=Cause.UNDELIVERED | Cause.LEFT_BEHIND | Cause.REFUSED,
    step=DiscoveryStep.FAIL_PREPARE,
    quick=True,
    each_kind=True,
)
def test_failed_prepare_leaves_nothing(subject: Subject) -> None:
    config = subject.discovered.refused_config
    # On a node that people use, other drivers write to the CDI folder too.
    breaks_writes = subject.has(DriverFeature.CDI_SPEC_PER_CLAIM) and subject.has_node_to_itself

    def fail_in_each_way(*, retry: bool) -> None:
        if config:
            fail_by_config(subject, config)
        write_failed = breaks_writes and fail_by_cdi_write(subject, retry=retry)
        subject.require(config or write_failed, "no prepare could be made to fail; give the profile `configs.invalid`")

    fail_in_each_way(retry=True)
    subject.state.assert_as_before()
    after_first = subject.state.snapshot()
    fail_in_each_way(retry=False)

    subject.state.assert_as_before(after_first, repeated=True)
    subject.state.assert_all_free()
