"""Made-up observations of a made-up suite, and the report that they settle into."""

from dra_conformance.catalogue.conformance_features import ConformanceFeature
from dra_conformance.catalogue.discovery_steps import DiscoveryStep
from dra_conformance.failures import Cause
from dra_conformance.skips import SkipKind
from dra_conformance.verdict import settle, upstream
from dra_conformance.verdict.model import Environment, Report
from dra_conformance.verdict.observation import CaseIds, Ending, Error, Observation, Skip, Symptom, Upstream
from dra_conformance.verdict.outcome import AcceptedFailure
from support.made_up_catalogue import ENVIRONMENT, made_up, stating_by

SUITE = [
    made_up("REG-1", "core", step=DiscoveryStep.REGISTER),
    made_up("LIFE-1", "core", after=("REG-1",)),
    made_up("LIFE-2", "core", after=("LIFE-1",), finds_leaks=True),
    made_up("RPC-1", "core"),
    made_up("RPC-2", "core", level="should"),
    made_up("CFG-1", "opaque-configuration"),
    made_up("CFG-2", "opaque-configuration"),
    made_up("META-1", "device-metadata"),
    made_up("FILE-1", "core", after=("LIFE-1",), exercises=(ConformanceFeature.DEVICE_METADATA,), parts=2),
]
BY_ID = {check.id: check for check in SUITE}
SWEEP, CASES = "FILE-1", ("a", "b", "c", "d")
PASSED, ERROR = Ending(), Ending(error=Error("no agent"))
LOST_SLICE = Upstream(upstream.UPDATED_SLICE_LOST.id, "v0.36.1")
NO_METADATA = Upstream(upstream.METADATA_ERROR_DROPPED.id, "v0.36.1")


def failed(seen="It broke.", *, step=None, **facts):
    return Ending(symptoms=(Symptom(seen=seen, **facts),), of_driver=True, step=step)


def skipped(kind, lacks=None, blocked_by=None):
    return Ending(skip=Skip(SkipKind(kind), "some reason", lacks, blocked_by))


def in_case(case, target="checkpoint", cause=Cause.FILE_LEFT, seen="It broke.", **facts):
    """With the defaults, its finding is `file-left:checkpoint`."""
    return Symptom(seen=seen, case=case, done=f"Case {case}", target=target, cause=cause, **facts)


def part(run, *symptoms, ending=PASSED, only=None):
    """Of the sweep. `run` has a letter for each case."""
    ending = Ending(symptoms=symptoms, of_driver=True) if symptoms else ending
    return Observation(check=BY_ID[SWEEP], parts=2, ending=ending, cases=CaseIds(CASES, tuple(run), only))


def sweep(*symptoms):
    return [part("ac", *symptoms), part("bd")]


def observations(ends=None, only=None):
    """`ends` has, by id, an ending or a list of observations. The other checks pass, or `only` those."""
    ends = dict.fromkeys(BY_ID, PASSED) | {SWEEP: sweep()} | (ends or {})
    return [
        one
        for id, end in ends.items()
        if only is None or id in only
        for one in (end if isinstance(end, list) else [Observation(check=BY_ID[id], ending=end)])
    ]


def settled_from(seen, known=None, *, reason="Planned for v2", **environment):
    """`known` has, by id, the findings that the profile lists."""
    left_out = [check for check in SUITE if all(one.check.id != check.id for one in seen)]
    run = Report(
        verdict="error",
        environment=Environment(**ENVIRONMENT | environment),
        checks=[],
        deselected=[check.id for check in left_out],
        deselected_must=[check.id for check in left_out if check.level == "must"],
        deselected_features={check.id: check.feature.value for check in left_out},
    )
    with stating_by(SUITE):
        return settle.settle(run, seen, SUITE, {id: AcceptedFailure(reason, of) for id, of in (known or {}).items()})


def settled(ends=None, known=None, *, only=None, **more):
    return settled_from(observations(ends, only), known, **more)


def result_in(report, id):
    (found,) = [result for result in report.checks if result.id == id]
    return found


def status_in(report, name="core"):
    return next(feature.status for feature in report.statements[0].features if feature.name == name)
