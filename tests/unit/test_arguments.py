"""No call of the public API ignores a keyword, or takes a value of the wrong type."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any, Literal

import pytest

import dra_conformance
from dra_conformance import Claim, Drivers, FakeDriver, Pod, Workloads
from dra_conformance.arguments import checks_arguments
from dra_conformance.driver.calls.claims import Claims
from dra_conformance.driver.calls.pods import Pods
from dra_conformance.driver.calls.wire import Wire
from dra_conformance.driver.faults.tap import Tap
from dra_conformance.kube import kinds
from dra_conformance.kube.api import Api
from dra_conformance.workloads.claim import ClaimTemplate
from dra_conformance.workloads.controller import Controller
from node_common.script import Device, Script

EXPORTED = [getattr(dra_conformance, name) for name in dra_conformance.__all__]
CLASSES = [*filter(inspect.isclass, EXPORTED), Api, Controller, Claims, Pods, Tap, Wire]
CALLABLES = {
    function.__qualname__: function
    for function in [
        *filter(inspect.isfunction, EXPORTED),
        *(member for cls in CLASSES for name, member in inspect.getmembers(cls, inspect.isfunction) if name[0] != "_"),
    ]
}
# Its keywords are the fields of any kind of object, and the API server refuses one that it does not know.
OPEN_ENDED = {"Workloads.create"}
TAKE_KEYWORDS = {name for name, one in CALLABLES.items() if inspect.getfullargspec(inspect.unwrap(one)).varkw}
CHECKED = [name for name, one in CALLABLES.items() if hasattr(one, "__wrapped__") and name not in OPEN_ENDED]


class RecordingApi(Api):
    def __init__(self):
        self.sent = []

    def raw(self, method, path, body=None, query=None, content_type=""):
        self.sent.append(SimpleNamespace(body=body, query=query))
        return b'{"metadata": {"name": "made"}}'


@pytest.fixture
def workloads():
    node = SimpleNamespace(name="node-1", tolerations=[], agent=None)
    cluster = SimpleNamespace(api=RecordingApi(), nodes=[node], handle=SimpleNamespace(workload_image="image"))
    return Workloads(cluster, "space", "run")


@pytest.fixture
def driver(workloads):
    return FakeDriver(workloads.cluster.nodes[0], Script("a.test", devices=[Device("dev-0")]), workloads)


@pytest.mark.parametrize("name", sorted(TAKE_KEYWORDS - OPEN_ENDED))
def test_whatever_takes_keywords_refuses_an_unknown_one(name):
    with pytest.raises(TypeError, match=r"unexpected keyword argument 'misspelt'\. It takes: \w"):
        CALLABLES[name](None, misspelt=1)


def test_the_search_finds_those_that_take_keywords():
    assert {"Workloads.pod", "FakeDriver.claim", "FakeDriver.inject", "Api.delete", *OPEN_ENDED} <= TAKE_KEYWORDS


def test_every_annotation_can_be_read_at_run_time():
    for name in CHECKED:
        with pytest.raises(TypeError, match="misspelt"):
            CALLABLES[name](None, misspelt=1)


def test_the_server_is_asked_to_refuse_unknown_fields(workloads):
    workloads.create(kinds.POD, spce={})
    Controller(workloads.cluster, kinds.JOB, "space", "job").set_spec({"suspnd": True})

    assert [one.query for one in workloads.cluster.api.sent] == [{"fieldValidation": "Strict"}] * 2


@pytest.mark.parametrize(
    ("method", "arguments", "keywords", "said"),
    [
        (Api.create, [{"kind": "Pod"}], {}, r"Api.create\(\) needs kind to be \S+Kind, and got .* \(dict\)"),
        (Api.all, ["pods"], {}, "needs kind"),
        (Drivers.start, [[{"name": "a"}]], {}, r"needs devices to be int \| Sequence\[node_common.script.Device\]"),
        (Drivers.start, [], {"api_versions": "v1"}, "needs api_versions"),
        (Workloads.pod, [], {"claim": "claim-1"}, "needs claim"),
        (Workloads.job, [], {"limits": {"cpu": None}}, "needs limits"),
        (FakeDriver.inject, ["eror"], {}, "needs kind"),
        (FakeDriver.fail_prepare, ["busy"], {"times": "2"}, "needs times"),
        (FakeDriver.untaint, [["dev-0"]], {}, "needs devices"),
        (Pod.exec, [["ls", "/"]], {}, "needs command"),
        (Pod.stays_pending, [], {"until": 5}, "needs until"),
        (Claim.wait_until_reserved_for, ["pod-1"], {}, "needs pods"),
    ],
)
def test_a_wrong_type_is_refused_before_anything_is_done(method, arguments, keywords, said):
    with pytest.raises(TypeError, match=said):
        method(None, *arguments, **keywords)


@pytest.mark.parametrize(
    ("hint", "value"),
    [
        (float, 1),
        (str | None, None),
        (Sequence[str], ("a",)),
        (tuple[str, int], ("a", 1)),
        (Mapping[str, Any], {"a": None}),
        (Literal["a", "b"], "b"),
        (Callable[[], bool], bool),
        (object, None),
    ],
)
def test_a_right_type_gets_through(hint, value):
    @checks_arguments
    class Echo:
        def echo(self, given: hint):
            return given

    assert Echo().echo(value) is value


def test_the_documented_keywords_of_a_pod_have_their_effect(workloads):
    claims = {"claim": ClaimTemplate("a"), "claims": [ClaimTemplate("b")]}
    spec = workloads.pod_spec(**claims, requests={"cpu": 1.001}, limits={"memory": "1Gi"}, script="true")

    assert spec["containers"][0]["resources"] == {
        "claims": [{"name": "a"}, {"name": "b"}],
        "requests": {"cpu": "1001m"},
        "limits": {"memory": "1Gi"},
    }
    assert spec["containers"][0]["command"][-1] == "true"


def test_the_documented_keywords_of_a_claim_have_their_effect(driver, workloads):
    driver.claim(device="dev-0", count=2, capacity={"slots": 1}, tolerate_for=5)

    exactly = workloads.cluster.api.sent[0].body["spec"]["devices"]["requests"][0]["exactly"]
    assert (exactly["count"], exactly["capacity"]) == (2, {"requests": {"slots": "1"}})
    assert exactly["tolerations"][0]["tolerationSeconds"] == 5
    assert "dev-0" in exactly["selectors"][0]["cel"]["expression"]


def test_a_count_is_not_dropped_for_every_device(driver):
    with pytest.raises(TypeError, match="count or every_device"):
        driver.claim(count=2, every_device=True)
