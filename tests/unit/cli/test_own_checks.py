"""`run` with paths, `--bisect` and $ARTIFACTS. The checks here are made up, and run on a stub."""

import re
import shlex
import sys

import pytest
from msgspec.structs import replace
from support.cli import Results

from dra_conformance.catalogue import checks
from dra_conformance.options.table import RunOptions
from dra_conformance.plugin.selection import flags_to_repeat
from tools.checkout import CHECKOUT

HEADER = "import pytest\nfrom dra_conformance import HarnessError, check\n"
WANTS = 'wants="health-of-template-claims"'
# The gap is open in v1.34.3.
MISSING, HOLDS = "with gap: assert False, 'no health'", "with gap: pass"


def a_check(number, body="pass", declared=""):
    fixtures = "cluster, gap" if "wants" in declared else "cluster"
    return f'@check("T-{number}", "Made up", {declared})\ndef test_{number}({fixtures}):\n    {body}\n'


@pytest.fixture
def write(tmp_path):
    def write_file(name, *parts):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(HEADER + "".join(parts))

    return write_file


@pytest.fixture
def run(cli):
    cli.program = [sys.executable, CHECKOUT / "tests/support/on_stub.py"]
    return lambda *words: cli.run("--backend=native", "-n0", *words)


def reruns(finished):
    return [shlex.split(line)[2:] for line in re.findall(r"^  rerun +(.+)$", finished.stdout, re.MULTILINE)]


def test_a_folder_runs_and_the_rerun_command_repeats_what_failed(cli, run, write):
    write("conftest.py", "@pytest.fixture\ndef word(): return 'mine'\n")
    write("my bugs/helper.py", "EXPECTED = 'other'\n")
    write("my bugs/test_a.py", a_check(1), a_check(2, declared="slow=True"), "def test_plain(): assert False\n")
    write(
        "my bugs/test_b.py",
        "from helper import EXPECTED\nclass TestIn:\n    @check('T-3', 'In a class')\n",
        "    def test_3(self, word): assert word == EXPECTED\n",
    )

    first = run("my bugs", "my bugs/test_a.py::test_1").expect(1)

    assert cli.results().outcomes == {"T-1": "passed", "T-3": "failed"}
    assert "'mine' == 'other'" in first.stdout
    assert "without @check do not run, such as test_plain" in first.stderr
    run(*reruns(first)[0]).expect(1)
    assert cli.results().outcomes == {"T-3": "failed"}


def test_checks_with_one_error_share_a_command_that_reruns_them_all(cli, run, write):
    for number in (1, 2):
        write(
            f"my bugs/test_{number}.py",
            "@pytest.fixture(autouse=True)\ndef broken(): raise HarnessError('no')\n",
            a_check(number),
        )

    (again,) = reruns(run("my bugs").expect(3))

    run(*again).expect(3)
    assert cli.results().outcomes == {"T-1": "error", "T-2": "error"}


def test_paths_go_with_ids_shards_and_repeat(cli, run, write):
    write("test_a.py", a_check(1), a_check(2, declared="slow=True"), a_check(3))

    write("PREP-001/evidence.txt")

    run("test_a.py", "test_a.py::test_2", "PREP-001", "--shard=2/2", "--repeat=2").expect(0)

    assert cli.results().outcomes == {"T-1": "passed", "T-3": "passed"}
    assert Results(cli.out / "round-2").outcomes == cli.results().outcomes


@pytest.mark.parametrize(
    ("source", "word", "words"),
    [
        ("def (", "test_a.py", 'test_a.py", line 3'),
        ("import nowhere", "test_a.py", "No module named 'nowhere'"),
        ("def test_plain(): pass", "./", "has no check"),
        (a_check(1), "test_a.py::test_2", "not found"),
        (a_check(1), "test_b.py", "no file or folder test_b.py"),
        (a_check(1).replace("T-1", "PREP-001"), "test_a.py", "as a built-in check does"),
        (a_check(1) + a_check(2).replace("T-2", "T-1"), "test_a.py", "both have the id T-1"),
        (a_check(1) + a_check(2).replace("test_2", "second"), "test_a.py", "would not run T-2"),
        (a_check(1, declared="slow=True"), "test_a.py", "Add --slow"),
    ],
)
def test_a_mistake_is_named_before_any_cluster_or_report(cli, run, write, source, word, words):
    write("test_a.py", source)

    assert words in run(word).expect(2).stderr
    assert not cli.out.exists()


def test_list_and_explain_take_paths(cli, write):
    write("test_a.py", a_check(1), a_check(2))
    shipped = checks.catalogue()[0]

    listed = cli("list", "test_a.py", shipped.location).expect(0).stdout

    assert [line.split()[0] for line in listed.splitlines()] == ["T-1", "T-2", shipped.id]
    assert "dra-conformance run test_a.py::test_2" in cli("explain", "test_a.py::test_2").expect(0).stdout


def test_a_seeded_check_is_rerun_with_its_seed():
    options, any_check = RunOptions(seed=7, shuffle=True, worlds=20, steps="3"), checks.catalogue()[0]

    flags = [flags_to_repeat(replace(any_check, suite=suite), options) for suite in ("health", "chaos", "allocation")]

    assert flags == [[], ["--seed=7", "--steps=3"], ["--seed=7", "--worlds=20"]]


@pytest.mark.parametrize(
    ("source", "flags", "code"),
    [
        (a_check(1), "--bisect=regression", 0),
        (a_check(1), "--bisect=fix", 1),
        (a_check(1, "assert False", "level='should'"), "--bisect=regression", 1),
        (a_check(1, "assert False") + a_check(2, "pytest.skip()"), "--bisect=fix", 0),
        (a_check(1) + a_check(2, "pytest.skip()"), "--bisect=regression", 125),
        (a_check(1, "raise HarnessError('no agent')"), "--bisect=fix", 125),
        (a_check(1), "--bisect=regression --kubernetes=broken", 125),
        (a_check(1, MISSING, WANTS), "--bisect=fix --kubernetes=own", 0),
        (a_check(1, HOLDS, WANTS), "--bisect=fix --kubernetes=own", 1),
        (a_check(1, HOLDS, 'wants="all-devices-with-counters"'), "--bisect=regression --kubernetes=own", 0),
        (a_check(1), "--bisect regression --no-such-option", 128),
        (a_check(1), "--bisect=regression -- -k nothing", 128),
        (a_check(1), "--bisect=good", 128),
    ],
)
def test_the_exit_codes_of_bisect(run, write, source, flags, code):
    write("test_a.py", source)

    run("test_a.py", *flags.split()).expect(code)


def test_results_go_to_artifacts_and_replace_nothing_there(cli, run, write, tmp_path):
    write("test_a.py", a_check(1))
    write("test_b.py", a_check(2))
    write("artifacts/junit_other.xml")
    artifacts = tmp_path / "artifacts"

    for file in ("test_a.py", "test_b.py"):
        cli("run", "--backend=native", file, env={"ARTIFACTS": str(artifacts)}).expect(0)

    (second,) = artifacts.glob("*/conformance.json")
    assert (Results(artifacts).outcomes, Results(second.parent).outcomes) == ({"T-1": "passed"}, {"T-2": "passed"})
    assert (artifacts / "junit_other.xml").read_text() == HEADER
    assert not (tmp_path / "reports").exists()
