"""The agent reads a real Go program's race reports and coverage. Go's own tools are the oracle."""

import shutil
import subprocess
import time
from pathlib import Path

import pytest
from support.agent_process import needs_root

from dra_conformance.driver.launch.race_reports import race_in
from dra_conformance.verdict import code_coverage
from dra_conformance.verdict.model import Environment, GoFunction, Report
from node_agent import protocol as p
from node_agent.inspect.go import last_counts
from node_agent.inspect.go.counter_files import CounterFiles
from node_agent.inspect.go.output import Output
from node_agent.inspect.go.tally import Tally
from node_agent.inspect.go.watcher import _Watch
from node_agent.protocol.go import GoReading
from tools import go_program

pytestmark = [needs_root, pytest.mark.skipif(not shutil.which("go"), reason="it builds a Go program")]
COVER, BOTH = ("-cover",), ("-race", "-cover")
AS_RELEASED = ("-cover", "-trimpath", "-buildmode=pie", "-ldflags=-s -w")


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


class Companion:
    def __init__(self, node, flags, *arguments, environment=None):
        self.node, self.claims = node, node.folder / "claims"
        self.claims.mkdir(exist_ok=True)
        starts = self.output().count("ready")
        command = [str(go_program.built(*flags)), f"--folder={self.claims}", *arguments]
        node.call(p.StartProgram("driver", command, environment or {}, "/", None, None))
        until(lambda: self.output().count("ready") > starts)
        self.with_race_detector = node.call(p.WatchGoPrograms("run", None))

    def output(self):
        return self.node.call(p.ProgramOutput("driver"))

    def prepare(self, name):
        (self.claims / name).touch()
        until(lambda: f"prepared {name}" in self.output())

    def stop(self, *, kill):
        self.node.call(p.StopProgram("driver", kill, 30))

    def take(self, *, leave_out_new_code=False):
        return self.node.call(p.TakeGoReading(leave_out_new_code))


def reached(functions):
    return {one.name for one in functions if any(one.blocks.values())}


def profile_of(functions):
    coverage = code_coverage.added_up(GoFunction.model_validate(one, from_attributes=True) for one in functions)
    report = Report(verdict="passed", environment=Environment(code_coverage=coverage), checks=[])
    return code_coverage.profile_of(report)


@pytest.mark.parametrize("flags", [COVER, BOTH, AS_RELEASED], ids=" ".join)
def test_the_paths_lead_through_closures_interfaces_values_and_inlined_calls(node, flags):
    paths = {one.name: one.paths for one in Companion(node, flags).take().functions}

    of_prepare = ["*plugin.PrepareResourceClaims", "*Ledger.Book", "*Ledger.Booked", "rollBack", "printer.Repair"]
    assert paths == (
        {name: ["prepare"] for name in (*of_prepare, "masked", "Twice", "giveUp")}
        | {name: ["unprepare"] for name in ("*plugin.UnprepareResourceClaims", "printer.Forget")}
        | {name: [] for name in ("main", "NewStore", "printer.Close", "sayGoodbye")}
    )


@pytest.mark.parametrize("flags", [BOTH, AS_RELEASED], ids=" ".join)
def test_what_a_killed_process_reached_counts(node, flags):
    companion = Companion(node, flags)
    companion.prepare("through-interface")
    companion.stop(kill=True)

    assert reached(companion.take().functions) == {
        *("main", "NewStore", "*plugin.PrepareResourceClaims", "*Ledger.Book", "*Ledger.Booked", "printer.Repair")
    }


def test_the_counters_are_saved_before_a_kill_however_long_ago_they_were_read(tmp_path, monkeypatch):
    monkeypatch.setattr(last_counts, "FOLDER", tmp_path / "saved")
    (claims := tmp_path / "claims").mkdir()
    command = [go_program.built(*COVER), f"--folder={claims}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as process:
        process.stdout.readline()
        watch = _Watch("run", {process.pid})
        watch.look()
        (claims / "through-closure").touch()
        process.stdout.readline()
        last_counts.save()
        process.kill()

    assert "rollBack" in reached(watch.take(False).functions)
    assert list(last_counts.FOLDER.iterdir()) == []
    watch.close()


def test_the_function_that_panics_counts(node):
    companion = Companion(node, COVER)
    (companion.claims / "panic").touch()
    until(lambda: node.call(p.GetProgramState("driver")).exit_code)

    assert "giveUp" in reached(companion.take().functions)


def test_the_profile_is_that_of_gos_own_tools(node, tmp_path):
    companion = Companion(node, COVER)
    companion.prepare("inlined")
    companion.stop(kill=False)
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"

    ours.write_text(profile_of(companion.take().functions))

    subprocess.run(["go", "tool", "covdata", "textfmt", f"-i={node.homes}/go-coverage", f"-o={theirs}"], check=True)
    assert sorted(ours.read_text().splitlines()) == sorted(theirs.read_text().splitlines())
    listed = subprocess.check_output(["go", "tool", "cover", f"-func={ours}"], cwd=go_program.SOURCE, text=True)
    assert ["sayGoodbye", "100.0%"] in [line.split()[1:] for line in listed.splitlines()]


def test_the_files_of_an_earlier_run_do_not_count(tmp_path):
    subprocess.run([go_program.built(*COVER), "--help"], env={"GOCOVERDIR": tmp_path}, capture_output=True, check=True)

    def found_since(moment):
        files, tally = CounterFiles(tmp_path, moment), Tally()
        for packages, counted in files.new():
            tally.add(packages, counted)
        files.close()
        return reached(tally.take())

    assert (found_since(0), found_since(time.time() + 1)) == ({"main"}, set())


def test_another_versions_code_is_left_out(node):
    companion = Companion(node, COVER)

    assert companion.take(leave_out_new_code=True).functions == companion.take().functions == []


def test_a_program_without_the_flags_tells_nothing(node):
    companion = Companion(node, ())

    assert (companion.with_race_detector, companion.take()) == ({}, GoReading())


@pytest.mark.parametrize("has_own_log", [False, True])
def test_a_race_is_read_once_though_its_process_was_killed(node, has_own_log):
    environment = {"GORACE": f"log_path={node.folder}/race"} if has_own_log else {}
    companion = Companion(node, BOTH, "--unguarded", environment=environment)
    companion.prepare("first")
    pid = node.call(p.GetProgramState("driver")).pid
    assert node.call(p.WatchGoPrograms("run", None)) == {pid: go_program.built(*BOTH).name}
    companion.stop(kill=True)

    reading = companion.take()

    races = [race_in(report.text, reading.build_infos) for report in reading.reports]
    assert [race.accesses for race in races] == ["ledger.Ledger.Book+ledger.Ledger.Booked"]
    assert companion.take().reports == []


def test_a_race_does_not_change_the_exit_code(node):
    companion = Companion(node, BOTH, "--unguarded")
    companion.prepare("first")

    subprocess.run(["sh", "-c", f"kill {node.call(p.GetProgramState('driver')).pid}"], check=True)

    until(lambda: node.call(p.GetProgramState("driver")).exit_code is not None)
    assert node.call(p.GetProgramState("driver")).exit_code == 0


def test_a_containers_log_is_read_after_it_is_removed_and_a_report_may_come_in_parts(tmp_path):
    recorded = (Path(__file__).parents[2] / "data/race-report.txt").read_text().splitlines()
    lines = [f"2026-01-02T03:04:05.6Z stderr F {line}\n" for line in recorded]
    with (tmp_path / "0.log").open("w", buffering=1) as log:
        output = Output(tmp_path / "0.log")
        (tmp_path / "0.log").unlink()
        log.write("".join(lines[:6]) + lines[6][:9])
        (begun,), _ = output.read()
        log.write(lines[6][9:] + "".join(lines[7:]))
        (whole,), _ = output.read()
    output.close()

    assert (whole.id, whole.text) == (begun.id, "\n".join(recorded[1:-1]))
