"""The rules about what happens over time, against a scripted API that withholds one step of a sound course."""

from types import SimpleNamespace

import pytest

from dra_conformance.allocation.by_hand import claim, pool, world
from dra_conformance.allocation.devices import published
from dra_conformance.allocation.objects import Spelling
from dra_conformance.allocation.player import control_world, last_words
from dra_conformance.allocation.rules import Rule
from dra_conformance.allocation.trial import Trial
from dra_conformance.allocation.world import GPU, Counter, Device, Pod
from dra_conformance.errors import HarnessError
from dra_conformance.kube import kinds
from dra_conformance.waiting import deadlines
from dra_conformance.waiting.deadlines import Deadline

# The second pod waits for the only device, and then the first is deleted.
TAKING_TURNS = world(pool(Device("dev")), claim(), Pod("pod-1", (claim(name="second"),), then_deleted=("pod-0",)))


class OneDevice:
    def __init__(self, withheld):
        self.withheld, self.pods, self.holder = withheld, {}, None

    def create(self, kind, body):
        if kind == kinds.POD:
            self.pods[body["metadata"]["name"]] = body | {"status": {}}
            if self.withheld != "an answer":
                self.schedule(body["metadata"]["name"])

    def schedule(self, name):
        pod = self.pods[name]
        pod["status"]["conditions"] = [{"type": "PodScheduled", "reason": "Unschedulable"}]
        if not self.holder:
            self.holder = pod["spec"]["resourceClaims"][0]["name"], name.removesuffix("-copy")
            pod["spec"]["nodeName"] = "test-node-0"

    def delete(self, kind, name, namespace, **_):
        if self.pods.pop(name)["spec"].get("nodeName") and self.withheld != "deallocation":
            self.holder = None
            for pending in self.pods if self.withheld != "a retry" else ():
                self.schedule(pending)

    def get(self, kind, name, namespace):
        if not self.holder or self.holder[0] != name:
            return {}
        results = [{"request": "req", "driver": GPU, "pool": "pool", "device": "dev"}]
        return {"status": {"allocation": {"devices": {"results": results}}, "reservedFor": [{"name": self.holder[1]}]}}

    def wait_for(self, name, accept, deadline):
        return self.pods[name] if accept(self.pods[name]) else None


@pytest.mark.parametrize(
    ("withheld", "rule"),
    [(None, None), ("an answer", Rule.ANSWERS), ("deallocation", Rule.DEALLOCATED), ("a retry", Rule.REQUEUED)],
)
def test_each_step_that_is_withheld_breaks_its_rule(withheld, rule, monkeypatch):
    monkeypatch.setattr(deadlines, "_scale", 0.001)
    api = OneDevice(withheld)

    violation = Trial(api, api, TAKING_TURNS, Spelling("v1.34.3", ()), Deadline.SETTLE).play()

    assert (violation or SimpleNamespace(rule=None)).rule == rule


def test_a_control_cannot_get_the_device_of_an_earlier_one():
    (choice,) = control_world(2).choices()

    matches = [device.matches(choice) for number in (1, 2) for device in published(control_world(number)).values()]

    assert matches == [False, True]


def test_counters_are_published_only_to_the_nodes_of_their_pools_devices():
    devices = Device("a", per_device_nodes=(1,)), Device("b")
    played = world(pool(*devices, shared_counters=(Counter("set", "memory"),)), claim(), more_nodes=(1, 2))

    (counters,) = (one["spec"] for one in Spelling("v1.37.0", ()).slices(played) if "sharedCounters" in one["spec"])

    (term,) = counters["nodeSelector"]["nodeSelectorTerms"]
    assert term["matchExpressions"][0]["values"] == ["test-node-0", "test-node-1"]


def test_a_crash_is_told_by_its_last_panic_and_its_innermost_function():
    log = (
        "panic: an earlier one\nk8s.io/kubernetes/pkg/scheduler.run(0x1)\n"
        "2026-01-01T00:00:00Z stderr F panic: runtime error: index out of range\n"
        "k8s.io/apimachinery/pkg/util/runtime.handleCrash({0x1})\n"
        "k8s.io/dynamic-resource-allocation/structured.(*allocator).allocateOne(0x1)\n"
    )

    assert last_words(log).splitlines() == [
        "panic: runtime error: index out of range",
        "in k8s.io/dynamic-resource-allocation/structured.(*allocator).allocateOne",
    ]


def test_an_exit_without_a_panic_is_not_blamed_on_a_world():
    with pytest.raises(HarnessError, match="without a panic"):
        last_words("Killed")
