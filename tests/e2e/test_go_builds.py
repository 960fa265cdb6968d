"""A part of the driver that runs in a pod, and was built with -race and -cover."""

import json

from tools import go_program
from tools.checkout import CHECKOUT
from tools.driver_run import run_driver

NAME = "packaged.dra-conformance.test"
CONTAINER = {
    "name": "controller",
    "image": "companion:v1",
    "args": ["--unguarded"],
    "volumeMounts": [{"name": "cdi", "mountPath": "/var/run/cdi"}],
}
POD = {
    "containers": [CONTAINER],
    "volumes": [{"name": "cdi", "hostPath": {"path": "/var/run/cdi", "type": "DirectoryOrCreate"}}],
}
CONTROLLER = {
    "apiVersion": "apps/v1",
    "kind": "Deployment",
    "metadata": {"name": "controller"},
    "spec": {
        "selector": {"matchLabels": {"app": "controller"}},
        "template": {"metadata": {"labels": {"app": "controller"}}, "spec": POD},
    },
}


def test_its_race_is_a_finding_and_its_coverage_outlives_its_pods(tmp_path):
    (tmp_path / "controller.json").write_text(json.dumps(CONTROLLER))
    launch = {
        "manifests": [str(CHECKOUT / "examples/fake-driver/manifests.yaml"), "controller.json"],
        "binaries": {"companion:v1": [str(go_program.built("-race", "-cover"))]},
    }
    # One takes the driver down, and the other reboots its node.
    run = run_driver({"driver": NAME, "deviceClass": NAME, "launch": launch}, tmp_path, "REC-012", "REC-004", "-n0")

    assert list(run.alarms) == ["RACE-001"], run.output
    race = run.checks["RACE-001"]
    assert [one["id"] for one in race["findings"]] == ["data-race:ledger.Ledger.Book+ledger.Ledger.Booked"]
    assert "discovery" in race["reason"]
    coverage = run.report["environment"]["codeCoverage"]
    assert {one["name"] for one in coverage["neverReached"]} == {
        "rollBack",
        "giveUp",
        "masked",
        "Twice",
        "printer.Repair",
    }
    (goodbye,) = (one for one in coverage["functions"] if one["name"] == "sayGoodbye")
    assert all(goodbye["blocks"].values())
