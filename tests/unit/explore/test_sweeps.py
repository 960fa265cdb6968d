"""What a sweep makes of its cases, which sequences there are, and what counts as litter or as a leak."""

from types import SimpleNamespace

import pytest
from dra_conformance.explore.file_sweep import drafts_among
from dra_conformance.explore.sequences import Group, sequences
from hypothesis import given
from hypothesis import strategies as st

from dra_conformance.errors import UsageError
from dra_conformance.explore import growth
from dra_conformance.explore.findings import blames_claim, cause_of
from dra_conformance.explore.sweep import Case, Sweep
from dra_conformance.kube.waiting import Deadline
from dra_conformance.skips import CannotApply
from dra_conformance.under_test.state_rules import FILES, Comparison, Snapshot, inventory_difference
from dra_conformance.under_test.subject import Subject
from node_agent.protocol import FileOperation, Usage

UID = "5e59e3e9-0000-4000-8000-0123456789ab"


class Bench:
    def __init__(self, only_case=None):
        self.subject = SimpleNamespace(
            has_node_to_itself=True,
            claims=SimpleNamespace(uids=[]),
            wire=SimpleNamespace(retry_deadline=Deadline.DRIVER_REACTION),
            state=SimpleNamespace(files=set, litter=None),
            disruptions=SimpleNamespace(wait_for_kubelet=list),
            require=lambda *given: Subject.require(None, *given),
        )
        self.measured, self.notes, self.played = {}, [], []
        self.sweep = Sweep(self.subject, self.measure, self.notes, "run FILE-001", only_case=only_case, slow=False)

    def measure(self, name, value, unit=""):
        self.measured[name] = value

    def run(self, *outcomes, seconds=1000):
        """Each is whether the case injects its fault, the words of its failure, or a function that gives either."""

        def play(number, outcome):
            self.played.append(number)
            outcome = outcome() if callable(outcome) else outcome
            if isinstance(outcome, str):
                raise AssertionError(outcome)
            return outcome

        cases = [Case(f"c{n}", f"Step {n}", lambda n=n, one=one: play(n, one)) for n, one in enumerate(outcomes)]
        with self.sweep.within(seconds):
            self.sweep.play(cases, reset=list)


def test_cases_with_one_cause_are_one_finding_with_a_replay():
    with pytest.raises(AssertionError) as failure:
        Bench().run(True, "claim-7 holds dev-0", "claim-9 holds dev-0, dev-1", "a spec is left")

    assert str(failure.value).splitlines() == [
        "3 of 4 cases failed.",
        "Step 1:",
        "  claim-7 holds dev-0",
        "  Replay: run FILE-001 --case=c1",
        "  The same in: c2",
        "Step 3:",
        "  a spec is left",
        "  Replay: run FILE-001 --case=c3",
    ]


def test_a_new_cause_that_shows_only_with_the_short_wait_is_no_finding():
    bench = Bench()

    with pytest.raises(AssertionError, match="1 of 2 cases failed"):
        bench.run("held", lambda: bench.subject.wire.retry_deadline == Deadline.DRIVER_REACTION or "slow")

    assert bench.played == [0, 1, 1]


def test_what_is_left_of_an_earlier_claim_is_put_on_the_earlier_case():
    bench = Bench()

    with pytest.raises(AssertionError, match="--case=c0"):
        bench.run(lambda: not bench.subject.claims.uids.append(UID), f"{UID}.json is left")


def test_an_earlier_claim_in_the_drivers_log_is_not_blamed():
    bench = Bench()

    with pytest.raises(AssertionError, match="--case=c1"):
        bench.run(lambda: not bench.subject.claims.uids.append(UID), f"The driver exited. Its output:\nprepared {UID}")


def test_a_sweep_that_injected_nothing_is_no_pass():
    with pytest.raises(CannotApply, match="unverifiable: none of its 2 cases injected"):
        Bench().run(False, False)


def test_out_of_time_it_goes_on_until_a_fault_is_injected_and_says_what_it_left_out():
    bench = Bench()

    bench.run(False, True, "never played", seconds=0)

    assert bench.measured == {"cases run": 2, "of which injected nothing": 1, "time limit": 0}
    assert bench.notes[0].startswith("1 of 3 cases did not fit into 0 s")


def test_a_replay_plays_one_case_and_an_unknown_one_is_refused():
    bench = Bench("c1")
    bench.run("not asked for", True, "not asked for")
    assert bench.played == [1]

    with pytest.raises(UsageError, match="has no case 'c9'"):
        Bench("c9").run(True)


@given(st.uuids(), st.integers(0), st.floats(0, 1000))
def test_a_cause_does_not_depend_on_claims_or_times(uid, number, seconds):
    assert cause_of(f"{seconds:.1f} s (SETTLE), claim-{number}, {uid}") == cause_of(f"2 s (REACTION), claim-1, {UID}")


def test_a_calls_request_neither_hides_its_error_nor_blames_its_claim():
    busy, gone = (f"It failed.\nRequest: NodePrepareResources {UID}\nReply: {error}" for error in ("busy", "gone"))

    assert cause_of(busy) != cause_of(gone)
    assert not blames_claim(busy, UID)
    assert blames_claim(f"{UID}.json is left", UID)


def every(group, length=3, configs=0, *, two_claims=True):
    return list(sequences(group, length, two_claims=two_claims, configs=configs))


@given(st.integers(1, 3), st.integers(0, 2), st.booleans())
def test_each_sequence_is_in_one_group_once_and_shorter_ones_come_first(length, configs, two_claims):
    groups = [every(group, length, configs, two_claims=two_claims) for group in Group]

    together = [steps for group in groups for steps in group]
    assert len(set(together)) == len(together)
    assert all(list(map(len, group)) == sorted(map(len, group)) for group in groups)
    assert two_claims or not any(step.endswith("-b") for steps in together for step in steps)


def test_the_orders_behind_known_faults_are_there_and_impossible_ones_are_not():
    assert {("prepare-a", "restart", "prepare-b"), ("prepare-a", "delete-a", "kill")} <= set(every(Group.SOCKET))
    assert ("prepare-a", "restart-container", "prepare-b") in every(Group.CONTAINER)
    assert ("break", "restart", "heal") in every(Group.HEALTH)
    together = {steps for group in Group for steps in every(group)}
    impossible = {("prepare-a", "delete-a", "prepare-a"), ("prepare-a", "unprepare-a", "restart-container"), ("heal",)}
    assert not together & impossible


def usages(name, values):
    return [Usage(**dict.fromkeys(Usage.__struct_fields__, 10) | {name: value}) for value in values]


@given(st.sampled_from(Usage.__struct_fields__), st.integers(0, 10**9), st.integers(25, 400))
def test_what_grows_with_each_cycle_is_a_leak(name, start, cycles):
    each = 64 << 10 if name == "memory" else 1

    assert len(growth.leaks(usages(name, [start + each * cycles * n for n in range(5)]), cycles)) == 1


@given(st.sampled_from(Usage.__struct_fields__), st.lists(st.integers(0, 10**9), min_size=4, max_size=8))
def test_what_levels_off_is_no_leak(name, warming_up):
    assert growth.leaks(usages(name, [*sorted(warming_up), max(warming_up)]), 40) == []


def test_a_draft_is_litter_whatever_its_name_and_the_file_that_it_becomes_is_not():
    def saving(draft):
        return [
            FileOperation("openat", "/state", 1, f"/state/{draft}"),
            FileOperation("rename", "/state", 1, f"/state/{UID}.json", f"/state/{draft}"),
        ]

    litter = drafts_among(saving(f"{UID}-xyz"), clean=saving(f"{UID}-abc"))

    left = Snapshot(files=frozenset({f"/state/{UID}-xyz", f"/state/{UID}.json", "/state/last-error"}))
    assert Comparison([UID], repeated=True, litter=litter).differences(Snapshot(), left) == {
        FILES: [f"/state/{UID}.json is left"]
    }


def slices(*devices, count=None):
    pool = {"name": "node", "generation": 1, "resourceSliceCount": count or len(devices)}
    return [{"spec": {"pool": pool, "devices": [{"name": name} for name in names]}} for names in devices]


@pytest.mark.parametrize(
    ("now", "difference"),
    [
        (slices("b", "a"), None),
        (slices("a"), "1 of 2 devices are missing: node/b"),
        (slices("ab", "ab"), "node/a is listed 2 times"),
        (slices("ab", count=2), "pool node has 1 slices, and resourceSliceCount says [2]"),
    ],
)
def test_the_inventory_is_the_same_in_any_order_of_slices(now, difference):
    assert inventory_difference(slices("ab"), now, ()) == difference
