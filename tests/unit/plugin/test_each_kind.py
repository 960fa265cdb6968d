"""What comes of a check that runs on each kind of device."""

from functools import partial
from types import SimpleNamespace

import pytest

from dra_conformance.catalogue import checks
from dra_conformance.catalogue.coverage import Coverage
from dra_conformance.driver.discovered import DeviceKind, Discovered
from dra_conformance.driver.subject import Subject
from dra_conformance.explore.findings import CasesFailed
from dra_conformance.failures import Failure, recommended
from dra_conformance.plugin import each_kind
from dra_conformance.plugin.record import Record
from dra_conformance.skips import CannotApply, SkipKind
from dra_conformance.verdict.observation import Symptom

CLASSES = ("own", "second", "third")


class Context:
    def __init__(self):
        self.kinds = [DeviceKind(name, "a.test", name, id=f"kind-{n}") for n, name in enumerate(CLASSES, 1)]
        self.coverage, self.visited, self.is_fit = Coverage(), [], True
        self.record = Record()
        self.turn_to(self.kinds[0])

    def turn_to(self, kind):
        self.subject = SimpleNamespace(
            profile=SimpleNamespace(device_class=kind.device_class),
            discovered=Discovered(),
            delivery=SimpleNamespace(unverifiable=None),
            disruptions=SimpleNamespace(spoilt=False),
            assert_survived=lambda: None,
        )
        self.subject.conclude = partial(Subject.conclude, self.subject)
        return self.subject

    def run(self, only_case=None, **acts):
        def check(subject):
            self.visited.append(subject.profile.device_class)
            acts.get(subject.profile.device_class, lambda _: None)(subject)

        (declared,) = checks.select(["RPC-001"])
        each_kind._OnEachKind(declared, self.record, self, check, {"subject": self.subject}).run(only_case)

    @property
    def tested(self):
        return [name for name, why in self.coverage.reasons()["kinds of device"].items() if why is None]


@pytest.fixture
def context(monkeypatch):
    monkeypatch.setattr(each_kind, "clean_up", lambda context, _: context.is_fit)
    return Context()


def raising(error):
    def act(_):
        raise error

    return act


def breaks_should(_):
    with recommended():
        raise AssertionError("only advice")


def not_offered():
    return raising(CannotApply(SkipKind.NOT_OFFERED, "no shares"))


def test_each_kind_gets_one_turn(context):
    context.run()

    assert context.visited == context.tested == list(CLASSES)


def test_a_failure_names_its_kind_and_blocks_no_other_check(context):
    with pytest.raises(Failure, match="On second: broken") as failed:
        context.run(second=raising(AssertionError("broken")))

    assert (failed.value.target, failed.value.blocks) == ("kind-2", False)
    assert context.tested == ["own", "second"]


def test_a_broken_should_hides_no_must_of_a_later_kind(context):
    with pytest.raises(Failure, match="On third: broken") as failed:
        context.run(own=breaks_should, third=raising(AssertionError("broken")))

    assert not failed.value.is_recommendation


def test_a_broken_should_is_not_forgotten(context):
    with pytest.raises(Failure, match="only advice"):
        context.run(own=breaks_should)


def test_a_sweep_has_the_findings_of_all_kinds(context):
    found = raising(CasesFailed([Symptom(seen="leak", done="Killed")]))

    with pytest.raises(CasesFailed) as failed:
        context.run(own=found, third=found)

    assert [one.done for one in failed.value.symptoms] == ["Killed", "On third: Killed"]


def test_a_sweeps_finding_hides_no_failed_clean_run_of_the_next_kind(context):
    with pytest.raises(CasesFailed) as failed:
        context.run(own=raising(CasesFailed([Symptom(seen="leak")])), second=raising(AssertionError("broken")))

    assert [(one.seen, one.target) for one in failed.value.symptoms] == [("leak", None), ("broken", "kind-2")]


def test_a_broken_should_hides_no_kind_that_was_not_judged(context):
    context.kinds[1].leave_out(SkipKind.UNVERIFIABLE, "it refuses a plain claim")

    with pytest.raises(CannotApply, match="plain claim"):
        context.run(own=breaks_should)

    assert "only advice" in context.record.notes[0]


def test_a_feature_that_one_kind_has_is_judged_there(context):
    context.run(own=not_offered(), third=not_offered())

    assert context.tested == ["second"]


def test_a_feature_that_no_kind_has_is_not_offered(context):
    with pytest.raises(CannotApply, match="no shares"):
        context.run(**dict.fromkeys(CLASSES, not_offered()))


def test_a_kind_that_shows_nothing_is_no_pass(context):
    with pytest.raises(CannotApply) as skipped:
        context.run(second=lambda subject: setattr(subject.delivery, "unverifiable", "nothing to see"))

    assert (skipped.value.kind, skipped.value.reason) == (SkipKind.UNVERIFIABLE, "on second: nothing to see")
    assert context.tested == ["own", "third"]


@pytest.mark.parametrize(
    "spoil",
    [lambda one: one.kinds[1].leave_out(SkipKind.BLOCKED, "it fails"), lambda one: setattr(one, "is_fit", False)],
)
def test_a_kind_that_is_owed_and_not_judged_is_no_pass(context, spoil):
    spoil(context)

    with pytest.raises(CannotApply, match="second"):
        context.run()


def test_a_class_without_devices_costs_nothing(context):
    context.kinds[1].leave_out(None, "no device")

    context.run()

    assert context.tested == ["own", "third"]


def test_a_case_is_played_on_its_kind_alone(context):
    context.run("kind-3,all,prepare,1,fail,retried")

    assert context.visited == ["third"]
