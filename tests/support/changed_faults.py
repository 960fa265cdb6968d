"""A pytest plugin that changes the fault under one check of each file, and the line at which each must then fail."""

import os
from pathlib import Path

import pytest

from dra_conformance import Drivers, FakeDriver, Node, Workloads
from dra_conformance.catalogue import checks
from dra_conformance.cluster.control_plane import ControlPlane
from dra_conformance.kube import kinds
from dra_conformance.kube.api import Api
from dra_conformance.workloads.controller import Controller
from node_common.script import Device

OPTIONS = ["--", "-p", __name__]
ENVIRONMENT = {"PYTHONPATH": os.pathsep.join(filter(None, [str(Path(__file__).parents[1]), os.getenv("PYTHONPATH")]))}


def with_options(**changed):
    return lambda real, self, *arguments, **options: real(self, *arguments, **options | changed)


def followed_by(more):
    def change(real, self, *arguments, **options):
        result = real(self, *arguments, **options)
        more(result or self)
        return result

    return change


def not_at_all(*_, **__):
    pass


def on_every_node(real, self, **options):
    drivers = real(self, **options)
    drivers[1].fail_prepare("firmware busy")
    return drivers


def overlapping_halves(_, self):
    return self.start([Device(name, counter_set="card", counters=["all"]) for name in ("left", "right")])


def loses_checkpoint(real, self):
    self._stop_kubelet()
    self.kubelet_stopped = True
    self.remove_checkpoint()
    real(self)


def with_the_controllers(real, self, component):
    real(self, component)
    if component == "kube-scheduler":
        real(self, "kube-controller-manager")


def with_every_class_of_the_driver(real, self, kind, name, *arguments, **options):
    for found in self.all(kind) if kind == kinds.DEVICE_CLASS else []:
        if name.removeprefix("second.") in str(found["spec"]):
            real(self, kind, found["metadata"]["name"])
    real(self, kind, name, *arguments, **options)


def with_no_priority(real, self, manifest, **options):
    return real(self, manifest.replace("value: 1000", "value: 0"), **options)


def twice_the_portion(real, self, *, capacity):
    return real(self, capacity={name: 2 * amount for name, amount in capacity.items()})


# By check: what is changed and how, and a part of the line at which the check stops.
CHANGES = {
    "PREP-001": (FakeDriver, "fail_prepare", with_options(times=3), "== [False, False, True]"),
    "PREP-012": (FakeDriver, "fail_prepare", with_options(times=1), "stays_pending(until=driver.retries(pod, 2))"),
    "PREP-015": (FakeDriver, "fail_unprepare", with_options(times=1), 'driver.retries(pod, 3, "unprepare"))'),
    "PREP-021": (Drivers, "start_on_every_node", on_every_node, "claim=sound.claim(), node=sound.node)"),
    "PREP-032": (FakeDriver, "stop", not_at_all, "pod.wait_until_running()"),
    "HLTH-007": (
        FakeDriver,
        "taint",
        lambda real, self, effect, _: real(self, effect, *self.devices),
        "disappearance())",
    ),
    "HLTH-009": (FakeDriver, "taint", lambda real, self, effect, *devices: real(self, effect, devices[0]), '"dev-2"'),
    "HLTH-017": (FakeDriver, "taint", lambda real, self, effect, one, _: real(self, effect, one), "unschedulable()"),
    "HLTH-022": (FakeDriver, "silence_health", not_at_all, "Deadline.KUBELET_GRACE, prompting=True)"),
    "HLTH-024": (FakeDriver, "stop", not_at_all, "with gap:"),
    "HLTH-026": (Drivers, "start_with_binding_conditions", lambda _, self, **__: self.start(), ".start())"),
    "ADM-004": (
        Controller,
        "set_spec",
        lambda real, self, fields: real(self, dict.fromkeys(fields, 3600)),
        "pod.wait_until_being_deleted()",
    ),
    "ADM-013": (Node, "restart_kubelet", not_at_all, "driver.wait_until_slices_replaced(before)"),
    "ADM-015": (Node, "reboot", not_at_all, "pod.wait_until_failed(REJECTED)"),
    "ACCT-001": (FakeDriver, "claim", twice_the_portion, 'assert excess == PORTION["cpu"]'),
    "ACCT-012": (
        Drivers,
        "start_per_core",
        followed_by(FakeDriver.double_book_cpus),
        "cores[pod.name]] == [allocated]",
    ),
    "ACCT-017": (Drivers, "start_with_partitions", overlapping_halves, "claim.wait_until_allocated()"),
    "ACCT-022": (Workloads, "apply", with_no_priority, "in_the_way.wait_until_being_deleted()"),
    "ACCT-025": (Api, "delete", with_every_class_of_the_driver, "assert pod.node_name()"),
    "CLEAN-008": (Node, "start_kubelet", loses_checkpoint, "assert prepared == []"),
    "CLEAN-010": (Node, "damage_checkpoint", not_at_all, '"The kubelet came up."'),
    "CLEAN-012": (FakeDriver, "lift", not_at_all, "driver.wait_until_nothing_is_prepared()"),
    "CLEAN-018": (Node, "delete_object", followed_by(Node.remove_checkpoint), "for call in calls] == [True]"),
    "CLEAN-024": (ControlPlane, "stop", with_the_controllers, "claim.wait_until_released()"),
    "CLEAN-030": (Node, "downgrade_kubelet", loses_checkpoint, "== [True, True]"),
}


def failing_line(results, check_id):
    return (results.folder / f"evidence/{check_id}/failing-line.txt").read_text()


def assert_failed_at_its_line(results, check_id):
    check = results.checks[check_id]
    assert check["outcome"] == "failed", check["reason"]
    assert CHANGES[check_id][3] in failing_line(results, check_id), check["reason"]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Clean-up runs outside of this, on the real methods."""
    owner, name, change, _ = CHANGES[checks.declared_on(item.function).id]
    real = getattr(owner, name)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, lambda *arguments, **options: change(real, *arguments, **options))
        return (yield)
