"""A sample of `make mutants` and `make shapes`, under the smallest profile. A gutted oracle fails here."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tools.driver_run import fake_profile, run_driver
from tools.mutants.table import MUTANTS
from tools.mutants.trial import judge
from tools.shapes.table import SHAPES

pytestmark = pytest.mark.main_path

# Between them they meet both oracles, and a failure that could pass for an absent feature.
SAMPLE = [
    ("REC-001", "empty-reply-after-restart"),
    ("RPC-001", "repeat-has-other-edits"),
    ("LIFE-007", "first-device-only"),
    ("REC-011", "forgets-at-restart"),
    ("DEV-003", "crashes-on-health-call"),
    ("CFG-003", "config-misses-subrequest"),
]
# One case of each kind of sweep, replayed as its finding would have it.
REPLAYS = {
    ("FILE-001", "answers-retry-from-memory"): "all,prepare,2,fail,retried",
    ("API-003", "drops-failed-status-write"): "pod,2,refuse",
    ("ORD-001", "resets-at-unknown-claim"): "prepare-a,restart,unprepare-b",
}
# For each shape, the checks that it is awkward for.
AWKWARD = {
    "shares": ["RPC-011", "RPC-014", "REC-011", "CAP-001", "CAP-002", "CAP-003", "ORD-005"],
    "partitions": ["RPC-019", "PART-001", "PART-002", "PART-003"],
    "options": ["INV-012", "INV-013", "DEV-006", "META-001", "ROLL-001"],
    "nri-only": ["LIFE-009", "REC-010"],
}
NAME = "sample.dra-conformance.test"


def mutant_of(check, defect):
    return next(mutant for mutant in MUTANTS if (mutant.check, mutant.defect) == (check, defect))


def shape_of(name):
    return next(shape for shape in SHAPES if shape.name == name)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """They mostly wait, so several go at once."""
    status = fake_profile(NAME, ["--claim-status", "--no-config"]) | {"configs": {"valid": [{"mode": "fast"}]}}
    wanted = {name: (shape_of(name).profile(), [*checks, "--strict"]) for name, checks in AWKWARD.items()}
    wanted |= {pair: (mutant_of(*pair).profile("smallest"), [pair[0]]) for pair in SAMPLE}
    wanted |= {
        pair: (mutant_of(*pair).profile("smallest"), [pair[0], f"--case={case}"]) for pair, case in REPLAYS.items()
    }
    wanted["status"] = (status, ["LIFE-011", "RPC-013", "STAT-001", "STAT-002"])
    wanted["leak"] = (fake_profile(NAME, ["--defect=leaves-cdi-file"]), ["RPC-016", "RPC-017", "RPC-019"])
    with ThreadPoolExecutor(4) as jobs:
        yield {
            key: jobs.submit(run_driver, profile, tmp_path_factory.mktemp("run"), "-n0", *arguments)
            for key, (profile, arguments) in wanted.items()
        }


@pytest.mark.parametrize("name", AWKWARD)
def test_a_sound_shape_raises_no_alarm(runs, name):
    run = runs[name].result()

    assert shape_of(name).problems(run) == []
    assert {id: check["outcome"] for id, check in run.checks.items()} == dict.fromkeys(AWKWARD[name], "passed")


@pytest.mark.parametrize("pair", SAMPLE, ids="-".join)
def test_a_defect_is_caught(runs, pair):
    assert judge(mutant_of(*pair), runs[pair].result()) == "caught"


@pytest.mark.parametrize("pair", REPLAYS, ids="-".join)
def test_a_sweep_catches_a_defect_and_names_the_case(runs, pair):
    run = runs[pair].result()

    assert judge(mutant_of(*pair), run) == "caught"
    assert f" {pair[0]} --case={REPLAYS[pair]}\n" in run.checks[pair[0]]["reason"]


def test_claim_status_by_server_side_apply_goes_with_a_configuration(runs):
    assert runs["status"].result().tally() == "4 passed"


def test_a_leak_fails_its_check_and_not_those_that_follow(runs):
    run = runs["leak"].result()

    assert judge(mutant_of("RPC-016", "leaves-cdi-file"), run) == "caught"
    assert [run.checks[id]["outcome"] for id in ("RPC-017", "RPC-019")] == ["passed", "passed"]
