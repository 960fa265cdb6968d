"""What Prow and Testgrid make of the results."""

import shlex
from xml.etree import ElementTree

import pytest
import typer
import yaml
from support.nights import matrix, run, saved

from dra_conformance.cli import app
from dra_conformance.report import junit
from tools.checkout import CHECKOUT


def rows(report):
    """As Testgrid names them."""
    suites = ElementTree.fromstring(junit.render(report))
    return sorted(f"{suite.get('name')}.{case.get('name')}" for suite in suites for case in suite)


def night(build):
    own = {"own_binaries": {"kubelet": str(build) * 64}}
    return [
        run(kubernetes="v1.34.0", kubernetes_asked="1.34.0"),
        run(kubernetes=f"v1.34.{build}", kubernetes_asked="1.34"),
        run(kubernetes=f"v1.34.{build}", backend="kind"),
        run(kubernetes=f"v1.3{5 + build}.0", kubernetes_asked="latest"),
        run(**own),
        run(kubernetes=f"v1.38.0-alpha.{build}", kubernetes_commit=str(build) * 40, **own),
        run(driver="d", driver_version=str(build), driver_digest=str(build)),
        run(feature_gates={"DRADeviceTaints": False}),
    ]


def test_rows_are_unique_and_the_same_alone_in_a_merge_and_next_night():
    alone = sorted(row for one in night(1) for row in rows(one))

    assert len(set(alone)) == len(night(1))
    assert alone == rows(matrix(*night(1))) == rows(matrix(*night(2)))


def test_a_merge_tells_like_environments_apart_by_what_lasts_longest():
    def both(digest):
        return matrix(*(run(driver="d", driver_version=version, driver_digest=version + digest) for version in "12"))

    assert rows(both("a")) == rows(both("b"))
    assert rows(both("a"))[0] == "s.A-1 t [d, Kubernetes 1.34 on native, driver version 1]"
    assert len(set(rows(matrix(*(run(own_binaries={"kubelet": digit * 64}) for digit in "ab"))))) == 2


def test_only_the_environment_that_broke_off_has_an_error():
    broken = run(backend="kind").model_copy(update={"problem": "killed"})

    assert [row for row in rows(matrix(run(), broken)) if "RUN" in row] == [
        "run.RUN The run finishes [Kubernetes 1.34 on kind]"
    ]


def test_there_is_always_one_junit_file(cli):
    (name,) = saved(cli, run())

    for artifacts, expected in [("", "junit.xml"), (cli.out, "junit_dra-conformance.xml"), (cli.folder, "junit.xml")]:
        for source in (name, "out"):
            cli("report", source, "--out=out", env={"ARTIFACTS": str(artifacts)}).expect(0)
            assert [file.name for file in cli.out.glob("*.xml")] == [expected]


@pytest.mark.parametrize("job", yaml.safe_load((CHECKOUT / "examples/prow/periodics.yaml").read_text())["periodics"])
def test_the_sample_jobs_commands_parse(job):
    (container,) = job["spec"]["containers"]
    (line,) = [line for line in container["args"][-1].splitlines() if "bin/dra-conformance " in line]
    words = shlex.split(line.replace('"$(date +%s)"', "1"))
    name, *arguments = words[next(index for index, word in enumerate(words) if "dra-conformance" in word) + 1 :]

    assert typer.main.get_command(app).commands[name].make_context(name, arguments).params["backend"] == "native"
