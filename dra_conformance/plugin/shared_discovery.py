"""Runs discovery once for all the processes of a run, and decides from it whether a check applies."""

from contextlib import closing, suppress
from pathlib import Path

import msgspec
from filelock import FileLock

from dra_conformance import checks
from dra_conformance.cluster import backends
from dra_conformance.cluster.needs import Needs
from dra_conformance.driver_features import DriverFeature
from dra_conformance.errors import DriverDidNotStart, HarnessError, UsageError
from dra_conformance.plugin import dependencies, timeline
from dra_conformance.plugin.context import CheckContext
from dra_conformance.plugin.judgement import Judgement, judge
from dra_conformance.plugin.record import DecidedEarlier, RunCannotGoOn
from dra_conformance.plugin.worker_config import Lease, WorkerConfig
from dra_conformance.skips import CannotApply, SkipKind
from dra_conformance.under_test import findings
from dra_conformance.under_test.discovered import Discovered, stated_features
from dra_conformance.under_test.discovery import Discovery
from dra_conformance.under_test.identity import Identity, identify

# What still holds of a driver that the kubelet never calls.
_WITHOUT_PLUGIN = {
    *(f"INV-{number:03}" for number in (1, 2, 3, 4, 5, 6, 7, 8, 11, 12, 13)),
    *("REG-003", "LIFE-001", "LIFE-003", "LIFE-005", "LIFE-006", "PART-001", "STAT-001", "CPU-004", "NODE-003"),
}


class Outcome(msgspec.Struct):
    discovered: Discovered
    # What became of each step that did not pass, by the id of the check that it is a step of.
    steps: dict[str, Judgement] = {}
    timeline: list[dict[str, object]] = []
    # For the report.
    words: dict[str, object] = {}
    identity: Identity = msgspec.field(default_factory=Identity)


def admit(declared: checks.Check | None, run: WorkerConfig) -> Discovered:
    """What is known of the driver. Raises if that already decides the check."""
    profile = run.profile().profile
    waived = {waiver.check: waiver.reason for waiver in profile.waivers}
    requires = declared.requires if declared else ()
    if declared and declared.id in waived:
        raise CannotApply(SkipKind.WAIVED, waived[declared.id])
    stated = Discovered(features=stated_features(profile))
    if refusal := next(filter(None, map(stated.refusal, requires)), None):
        raise refusal
    outcome = _read(run) or _discover(run)
    steps = {name: step for name, step in outcome.steps.items() if name not in waived}
    rests_on = dependencies.foundations([*(declared.after if declared else ()), checks.REGISTRATION])
    deciding = [name for name, step in steps.items() if name in rests_on and step.blocks]
    deciding += [declared.id] if declared and declared.id in steps else []
    if not deciding:
        if (
            declared
            and _is_about_plugin(declared)
            and (refusal := outcome.discovered.refusal(DriverFeature.NODE_PLUGIN))
        ):
            raise refusal
        for feature in requires:
            if refusal := outcome.discovered.refusal(feature):
                raise refusal
        # Discovery did not get as far as the feature, which says nothing about whether the driver has it.
        if unknown := [feature for feature in requires if feature not in outcome.discovered.features]:
            deciding = [name for name, step in steps.items() if step.blocks]
            if not deciding and (run.may_call_driver or not (declared and declared.needs.disruptive)):
                raise CannotApply(
                    SkipKind.UNVERIFIABLE, f"discovery could not tell whether the driver has {unknown[0]}"
                )
    if deciding:
        first = min(deciding, key=checks.position)
        raise DecidedEarlier(first, steps[first], outcome.timeline)
    return outcome.discovered


def _is_about_plugin(declared: checks.Check) -> bool:
    return declared.needs.touches_driver or (declared.feature is not None and declared.id not in _WITHOUT_PLUGIN)


def _read(run: WorkerConfig) -> Outcome | None:
    with suppress(FileNotFoundError):
        return msgspec.json.decode(Path(run.discovery_file).read_bytes(), type=Outcome)
    return None


def _discover(run: WorkerConfig) -> Outcome:
    """Each process that gets here starts a cluster, so that all are up once the first has done the work."""
    needs = Needs(alone=True, touches_driver=run.may_call_driver)
    with run.lease(needs) as lease:
        lease.reusable = True
        with FileLock(f"{run.discovery_file}.lock"):
            if (outcome := _read(run)) is None:
                lease.reusable = False
                outcome = _discover_on(lease, needs, run)
                draft = Path(f"{run.discovery_file}.draft")
                draft.write_bytes(msgspec.json.encode(outcome))
                draft.replace(run.discovery_file)
    return outcome


def _discover_on(lease: Lease, needs: Needs, run: WorkerConfig) -> Outcome:
    outcome, loaded = Outcome(Discovered(features=stated_features(run.profile().profile))), run.profile()
    with (
        closing(backends.attach(lease.handle, needs)) as cluster,
        closing(CheckContext(cluster, "discovery", run.run_id, lasting=lease.lasting)) as context,
    ):

        def report(check_id: str, error: Exception) -> None:
            outcome.steps.setdefault(check_id, judge(error, context))

        def forget_failures() -> None:
            outcome.steps = {name: step for name, step in outcome.steps.items() if not name.startswith("LIFE")}

        def identify_by_pod() -> None:
            if outcome.identity.digest is None and (found := identify(loaded, context.node_client)).artifact:
                outcome.identity = found

        # A program can be named even if it then does not start.
        outcome.identity = identify(loaded, None)
        subject = None
        try:
            context.open(loaded)
            subject = context.start_subject(loaded, outcome.discovered)
            identify_by_pod()
            discovery = Discovery(subject, context.node_client, context.workloads.clear, report)
            discovery.run(forget_failures)
            # A driver may register before its pod's status has the imageID.
            identify_by_pod()
            lease.reusable = discovery.left_clean
        except DriverDidNotStart as error:
            report(checks.REGISTRATION, error)
        except UsageError as error:
            # Nothing is lost by ending the run: no check of the driver has a result yet.
            raise RunCannotGoOn(str(error)) from None
        except HarnessError as error:
            if breakage := context.breakage():
                # The next check tries again, on another cluster.
                raise HarnessError(breakage) from None
            report(checks.REGISTRATION, error)
        finally:
            outcome.timeline = timeline.draw(context) if outcome.steps else []
            # Clearing would wait again for a driver that has never started.
            if lease.lasting and subject and checks.REGISTRATION not in outcome.steps:
                with suppress(AssertionError, HarnessError):
                    context.clear()
    outcome.words = findings.in_words(outcome.discovered, loaded.profile, sorted(outcome.steps, key=checks.position))
    return outcome
