"""A sample of `make mutants` and `make shapes`, under the smallest profile. A gutted oracle fails here."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from mutants.table import MUTANTS
from mutants.trial import judge
from shapes.table import SHAPES
from support.driver_run import fake_profile, run_driver

pytestmark = pytest.mark.main_path

# One for each rule of the two oracles, and for each way in which a failure could pass for an absent feature.
SAMPLE = [
    ("REC-001", "empty-reply-after-restart"),
    ("RPC-001", "repeat-has-other-edits"),
    ("LIFE-007", "first-device-only"),
    ("LIFE-014", "same-device-for-all"),
    ("LIFE-008", "second-pod-lacks-device"),
    ("REC-011", "forgets-at-restart"),
    ("REC-006", "exits-on-bad-checkpoint"),
    ("REC-010", "late-nri"),
    ("RPC-022", "keeps-devices-after-failed-write"),
    ("DEV-003", "crashes-on-health-call"),
    ("CPU-003", "frees-cores-on-container-stop"),
    ("REQ-001", "shares-have-one-cdi-name"),
    ("CFG-003", "config-misses-subrequest"),
    ("ADMIN-002", "admin-access-is-exclusive"),
]
# One case of each kind of sweep, replayed as its finding would have it.
REPLAYS = {
    ("FILE-001", "ignores-failed-checkpoint-write"): "all,prepare,2,fail,retried",
    ("FILE-002", "rewrites-checkpoint-in-place"): "all,prepare,2,kill,retried",
    ("FILE-003", "unprepare-overtakes-prepare"): "all,prepare,3,stall,unprepared",
    ("API-003", "drops-failed-status-write"): "pod,2,refuse",
    ("ORD-001", "resets-at-unknown-claim"): "prepare-a,kill,unprepare-b",
}
# For each shape, the checks that it is awkward for.
AWKWARD = {
    "many-devices": ["LIFE-006"],
    "shares": ["RPC-011", "RPC-014", "REC-011", "CAP-001", "CAP-002", "CAP-003"],
    "partitions": ["RPC-014", "RPC-019", "PART-001", "PART-002", "PART-003"],
    "options": ["INV-012", "INV-013", "DEV-006", "META-001", "ROLL-001"],
    "all-or-nothing": ["RPC-016", "REC-001"],
    "nri-only": ["LIFE-009", "REC-010"],
    "slow-start": ["LIFE-004"],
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
    with ThreadPoolExecutor(3) as jobs:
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
