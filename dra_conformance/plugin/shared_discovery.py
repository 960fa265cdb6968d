"""Runs discovery once for all the processes of a run, and decides from it whether a check applies."""

from collections.abc import Collection
from contextlib import closing, suppress
from itertools import takewhile
from pathlib import Path

import msgspec
from filelock import FileLock

from dra_conformance.catalogue import checks
from dra_conformance.catalogue.discovery_steps import DiscoveryStep
from dra_conformance.catalogue.needs import Needs
from dra_conformance.cluster import backends
from dra_conformance.driver.discovered import DeviceKind, Discovered, stated_features
from dra_conformance.driver.discovery import findings
from dra_conformance.driver.launch.identity import DriverBuild, identify
from dra_conformance.errors import DriverDidNotStart, HarnessError, UsageError
from dra_conformance.plugin import go_results, timeline
from dra_conformance.plugin.context import CheckContext
from dra_conformance.plugin.further_kinds import ASIDE, FurtherKinds
from dra_conformance.plugin.observing import observe
from dra_conformance.plugin.record import DecidedEarlier, RunCannotGoOn
from dra_conformance.plugin.worker_config import Lease, WorkerConfig
from dra_conformance.skips import CannotApply, SkipKind
from dra_conformance.verdict import control, dependencies
from dra_conformance.verdict.observation import Ending, Race


class Outcome(msgspec.Struct):
    discovered: Discovered
    # How each step ended that did not pass.
    steps: dict[DiscoveryStep, Ending] = {}
    kinds: list[DeviceKind] = []
    timeline: list[dict[str, object]] = []
    races: list[Race] = []
    # For the report.
    words: dict[str, object] = {}
    identity: DriverBuild = msgspec.field(default_factory=DriverBuild)


def admit(declared: checks.Check | None, run: WorkerConfig) -> Outcome:
    """What is known of the driver. Raises if that already decides the check."""
    profile = run.profile().profile
    waived = {waiver.check: waiver.reason for waiver in profile.waivers}
    if declared and declared.id in waived:
        raise CannotApply(SkipKind.WAIVED, waived[declared.id])
    if declared and declared.needs.new_cluster and profile.launch is None:
        raise CannotApply(SkipKind.CLUSTER_SETTING, "it needs a new cluster, and the profile has no `launch`")
    # Discovery is spared only if it could not show that the driver lacks the feature altogether.
    stated = Discovered(features=stated_features(profile))
    may_have_more = profile.other_device_classes or (profile.launch and profile.other_device_classes is None)
    may_differ = profile.demos or (declared and declared.each_kind and may_have_more)
    for feature in takewhile(stated.features.__contains__, declared.requires if declared and not may_differ else ()):
        if refusal := stated.refusal(feature):
            raise refusal
    outcome = _read(run) or _discover(run)
    if ending := decided_by(outcome, declared, waived, may_call_driver=run.options.may_call_driver):
        raise DecidedEarlier(ending, outcome.timeline)
    return outcome


def decided_by(
    outcome: Outcome, declared: checks.Check | None, waived: Collection[str], *, may_call_driver: bool
) -> Ending | None:
    """The ending of the step that the check has or rests on. Raises if the check does not apply."""
    found, requires = outcome.discovered, declared.requires if declared else ()
    steps = {check.id: outcome.steps[check.step] for check in _owners(outcome) if check.step and check.id not in waived}
    blocking = {name: ending for name, ending in steps.items() if _blocks(ending)}
    rests_on = dependencies.foundations(declared.after if declared else (), checks.catalogue())
    for name, ending in steps.items():
        is_foundation = name in blocking and (name in rests_on or ending.step == DiscoveryStep.REGISTER)
        if is_foundation or (declared and name == declared.id):
            return ending
    if declared and (refusal := found.refusal_of(declared)):
        # The profile's own class has not been looked at a second time, so it has no features here.
        further = [kind.discovered for kind in outcome.kinds if declared.each_kind and not kind.left_out]
        if all(one.refusal_of(declared) or not one.fit for one in further):
            raise refusal
        return None
    # Discovery did not get as far as the feature, which says nothing about whether the driver has it.
    if unknown := [feature for feature in requires if feature not in found.features]:
        if blocking:
            return next(iter(blocking.values()))
        if may_call_driver or not (declared and declared.needs.disruptive):
            raise CannotApply(SkipKind.UNVERIFIABLE, f"discovery could not tell whether the driver has {unknown[0]}")
    return None


def _owners(outcome: Outcome) -> list[checks.Check]:
    """The checks of the steps that did not pass, in the suite's order."""
    return [check for check in checks.catalogue() if check.step in outcome.steps]


def _blocks(ending: Ending) -> bool:
    return control.blocks_others(ending) or not control.explained(ending).symptoms


def _read(run: WorkerConfig) -> Outcome | None:
    with suppress(FileNotFoundError):
        return msgspec.json.decode(Path(run.discovery_file).read_bytes(), type=Outcome)
    return None


def _discover(run: WorkerConfig) -> Outcome:
    """Each process that gets here starts a cluster, so that all are up once the first has done the work."""
    needs = Needs(touches_driver=run.options.may_call_driver).for_driver(stock=run.options.stock)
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

        def report(step: DiscoveryStep, error: Exception) -> None:
            outcome.steps.setdefault(step, msgspec.structs.replace(observe(error, context), step=step))

        def identify_by_pod() -> None:
            if outcome.identity.digest is None:
                found = identify(loaded, context.node_client)
                if found.artifact or (found.version and not outcome.identity.version):
                    outcome.identity = found

        # A program can be named even if it then does not start.
        outcome.identity = identify(loaded, None)
        subject = None
        try:
            context.open(loaded)
            subject = context.start_subject(loaded, outcome.discovered)
            identify_by_pod()
            discovery = subject.discovery(report)
            discovery.run(forget=outcome.steps.pop)
            # A driver may register before its pod's status has the imageID.
            identify_by_pod()
            lease.reusable = discovery.left_clean
            if not any(_blocks(ending) for step, ending in outcome.steps.items() if step not in ASIDE):
                lease.reusable &= _discover_kinds(outcome, context, quick=run.options.quick)
        except DriverDidNotStart as error:
            report(DiscoveryStep.REGISTER, error)
        except UsageError as error:
            # Nothing is lost by ending the run: no check of the driver has a result yet.
            raise RunCannotGoOn(str(error)) from None
        except HarnessError as error:
            if breakage := context.breakage():
                # The next check tries again, on another cluster.
                raise HarnessError(breakage) from None
            report(DiscoveryStep.REGISTER, error)
        finally:
            outcome.timeline = timeline.draw(context) if outcome.steps else []
            # Clearing would wait again for a driver that has never started.
            if lease.lasting and subject and DiscoveryStep.REGISTER not in outcome.steps:
                with suppress(AssertionError, HarnessError):
                    context.clear()
            if context.subject:
                races = go_results.take(context.subject, run.coverage_folder)
                outcome.races = [msgspec.structs.replace(race, in_discovery=True) for race in races]
    stopped_at = [check.id for check in _owners(outcome)]
    outcome.words = findings.in_words(outcome.discovered, outcome.kinds, loaded.profile, stopped_at)
    return outcome


def _discover_kinds(outcome: Outcome, context: CheckContext, *, quick: bool) -> bool:
    """Returns whether the node is as it was."""

    def report(step: DiscoveryStep, ending: Ending) -> None:
        if earlier := outcome.steps.get(step):
            seen = {one.cause for one in earlier.symptoms}
            new = (one for one in ending.symptoms if one.cause not in seen)
            ending = msgspec.structs.replace(earlier, symptoms=(*earlier.symptoms, *new))
        outcome.steps[step] = ending

    further = FurtherKinds(context, report)
    outcome.kinds = further.find()
    if quick:
        for kind in outcome.kinds:
            if not kind.is_all_of_own_class(context.node_client.profile):
                kind.leave_out(None, "--quick")
    else:
        further.learn(outcome.kinds)
    return further.left_clean
