"""Which cases a controller gets, and how what it has made is compared with a clean run."""

from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from dra_conformance.driver.oracles.controller_writes import Mark, beyond, counted, marks_on, pools_created, short_of
from dra_conformance.explore.generators.controller import Requests, cases, not_read_again, worth_a_fault
from dra_conformance.explore.steps import Verb
from node_agent.faults.api_faults import name_of, resumes_watch
from node_agent.protocol import ApiRequest, ApiWrite

NODE, RECORDS = "/api/v1/nodes/node-1", "/api/v1/namespaces/n/configmaps"
REQUESTS = Requests(
    Counter(["list resourceclaims", "watch resourceclaims"]),
    Counter({"create configmaps": 2, "get nodes": 1}),
    Counter(["delete configmaps"]),
)


def required(**options):
    found = cases("one", REQUESTS, **{"serves_webhook": False, "is_named": False} | options)
    return {case.id: case for case in found if case.is_required}


def test_a_write_gets_every_fault_and_a_read_those_that_come_before_it():
    def faults_at(request):
        return {id.rpartition(",")[2] for id in required() if id.startswith(request)}

    assert faults_at("pod,create-configmaps,2,") == {"kill", "kill-after", "refuse", "lose-reply", "cut-off"}
    assert faults_at("pod,get-nodes,1,") == faults_at("start,list-resourceclaims,1,") == {"kill", "refuse", "cut-off"}


def test_each_case_is_a_whole_life_of_its_controller():
    for case in required().values():
        verbs = [step.verb for step in case.steps if step.verb != Verb.REST]
        assert (verbs[0], verbs[-1]) == (Verb.RESET, Verb.AWAIT_DELETED)
        assert verbs.index(Verb.START_POD) < verbs.index(Verb.AWAIT_RUNNING) < verbs.index(Verb.DELETE_POD)
        assert {step.controller for step in case.steps} == {"one"}


def test_no_pod_is_made_or_deleted_while_a_webhook_is_away():
    for case in required(serves_webhook=True).values():
        is_away = False
        for step in case.steps:
            is_away = step.verb in (Verb.RESET, Verb.STOP, Verb.CUT_OFF) or (
                is_away and step.verb not in (Verb.START, Verb.RECONNECT)
            )
            assert not (is_away and step.verb in (Verb.START_POD, Verb.DELETE_POD)), case.id


def test_of_several_controllers_each_has_its_own_cases_and_findings():
    assert required(is_named=True)["one,deleted-while-down"].target == "one:deleted-while-down"


@given(st.integers(1, 50), st.integers(1, 50))
def test_the_requests_to_disturb_do_not_depend_on_how_long_a_run_took(heartbeats, repeats):
    writes = [ApiWrite("patch nodes", NODE, "m", str(n), False) for n in range(heartbeats)]
    writes += [ApiWrite("patch configmaps", f"{RECORDS}/a", "m", version, False) for version in "12" * repeats]
    names = {"patch nodes", "patch configmaps", "list pods", "update leases", "get leases", "create events"}

    assert worth_a_fault(names, writes, {NODE}) == {"patch nodes": 1, "patch configmaps": 2, "list pods": 1}


def test_only_the_controllers_own_keys_are_its_marks():
    def entry(manager, name):
        owned = {"f:labels": {".": {}, f"f:{name}": {}}, "f:finalizers": {f'v:"a.test/{name}"': {}}}
        return {"manager": manager, "fieldsV1": {"f:metadata": owned}}

    node = {"metadata": {"managedFields": [entry("ours", "own"), entry("kubelet", "other"), {"manager": "ours"}]}}

    assert set(marks_on(NODE, node, {"ours"})) == {Mark(NODE, "labels", "own"), Mark(NODE, "finalizers", "a.test/own")}


def test_marks_are_compared_by_number_and_not_by_name():
    clean = counted([Mark(f"{RECORDS}/a"), Mark(NODE, "labels", "a")])
    doubled = [Mark(f"{RECORDS}/b"), Mark(f"{RECORDS}/c")]

    assert beyond([Mark(f"{RECORDS}/b"), Mark(NODE, "labels", "b")], clean) == []
    assert beyond(doubled, clean) == ["configmaps: 2, and not 1 (b, c)"]
    assert short_of(doubled, clean) == ["labels of nodes: 0, and not 1"]


def test_after_an_outage_only_a_list_or_a_watch_from_the_start_brings_it_up_to_date():
    def behind(*queries):
        named = [(name_of("GET", target), target) for target in (f"/api/v1/pods?{query}" for query in queries)]
        requests = [ApiRequest(name, 1, resumes=resumes_watch(name, target)) for name, target in named]
        return not_read_again({"list pods", "watch pods", "list nodes"}, requests)

    resumed = "watch=true&resourceVersion=7"

    assert behind() == behind(resumed) == behind(resumed, resumed) == {"pods"}
    assert behind(resumed, "resourceVersion=7") == behind("watch=true") == set()
    assert behind(resumed, f"{resumed}&sendInitialEvents=true") == set()


def test_a_pool_is_the_controllers_only_if_it_created_a_slice_of_it():
    slices = [{"metadata": {"name": name}, "spec": {"pool": {"name": f"pool-{name}"}}} for name in "abcd"]
    writes = [
        ApiWrite("create resourceslices", "/apis/resource.k8s.io/v1/resourceslices/a", "m", "1", True),
        ApiWrite("patch resourceslices", "/apis/resource.k8s.io/v1/resourceslices/b", "m", "2", False),
        ApiWrite("create configmaps", f"{RECORDS}/c", "m", "3", True),
    ]

    assert pools_created(slices, writes) == {"pool-a"}


def test_writes_at_the_start_and_upkeep_are_no_work_for_a_claim():
    idle = Requests(Counter(["create configmaps"]), Counter(["get pods", "update leases"]), Counter(["create events"]))

    assert not idle.writes_for_a_claim
    assert idle._replace(as_pod_goes=Counter(["delete configmaps"])).writes_for_a_claim
