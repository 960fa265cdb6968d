"""The rules of `audit`, on made-up objects."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dra_conformance.audit import reading, reaper, survey
from dra_conformance.audit.findings import Criteria
from tools import synthetic as made
from tools.synthetic import DRIVER, LONG_AGO

NOW = LONG_AGO + 1_000_000
CRITERIA = Criteria(older_than=300)
DISCOVERY = {
    "groups": [{"name": "resource.k8s.io", "versions": [{"groupVersion": "resource.k8s.io/v1alpha3"}]}],
    "resources": [{"name": "devicetaintrules"}],
}
ages = st.integers(0, 900) | st.sampled_from([299, 300])


def snapshot(**lists):
    lists.setdefault("nodes", [made.node()])
    api = SimpleNamespace(
        each=lambda kind, fields: made.selected(lists.get(kind.plural, []), fields), request=lambda *_: DISCOVERY
    )
    seen = reading.read(api)
    seen.taken_at = NOW
    return seen


def found(kind, criteria=CRITERIA, **lists):
    return survey.judge(snapshot(**lists), criteria).findings.get(kind, [])


@given(ages, st.integers(1, 30), st.sampled_from(["Pending", "Running", "Failed", "Succeeded"]))
def test_a_pod_is_stuck_once_it_has_been_retried_for_long_enough(age, count, phase):
    events = [made.event("p", NOW - age, NOW, count)]
    stuck = found("stuck-prepare", pods=[made.pod("p", phase=phase)], events=events)
    assert bool(stuck) == (age >= 300 and count > 1 and phase in ("Pending", "Running"))


@given(st.integers(-3, 3), st.sampled_from(["Started", "Pulling", "FailedCreatePodSandBox", "Scheduled"]))
def test_a_pod_that_got_past_prepare_is_not_stuck_whatever_its_status_says(after, reason):
    last = NOW - 400
    events = [made.event("p", NOW - 800, last, 5), made.event("p", last + after, last + after, reason=reason)]
    stuck = found("stuck-prepare", pods=[made.pod("p", phase="Pending")], events=events)
    assert bool(stuck) == (after < 0 or reason == "Scheduled")


@pytest.mark.parametrize(
    "event", [made.event("predecessor", NOW - 800, NOW, 5), made.event("p", LONG_AGO, NOW - 901, 5)]
)
def test_failures_of_another_pod_or_time_do_not_count(event):
    assert found("stuck-prepare", pods=[made.pod("p", phase="Pending")], events=[event]) == []


@given(
    ages,
    st.sampled_from(["Failed", "Running"]),
    st.sampled_from(["UnexpectedAdmissionError", "Evicted", "OutOfcpu", None]),
    st.sampled_from([None, NOW]),
)
def test_only_rejected_pods_count_and_their_age_runs_from_the_rejection(age, phase, reason, due_to_go):
    pod = made.rejected_pod("p", NOW - age, phase=phase, reason=reason, due_to_go=due_to_go)
    expected = age >= 300 and (phase, reason, due_to_go) == ("Failed", "UnexpectedAdmissionError", None)
    assert bool(found("rejected-pod", pods=[pod])) == reaper.is_due(pod, NOW, 300) == expected


@given(
    st.sampled_from(["Healthy", "Unknown", "Unhealthy"]),
    st.sampled_from([None, "None", "NoSchedule", "NoExecute"]),
    st.sampled_from([None, NOW]),
    st.sampled_from([f"{DRIVER}/node/gpu-1", f"{DRIVER}/gpu=1234-gpu-1"]),
)
def test_unhealthy_devices(health, effect, due_to_go, resource_id):
    device = {"name": "gpu-1", "taints": [{"key": "broken", "effect": effect}] if effect else []}
    findings = found(
        "unhealthy-device",
        pods=[made.pod("p", claims=["c"], health={resource_id: health}, due_to_go=due_to_go)],
        resourceclaims=[made.claim("c", ["gpu-1", "gpu-11"], users=["p"])],
        resourceslices=[made.resource_slice([device, {"name": "gpu-11"}])],
    )
    details = {"inUseBy": [] if due_to_go else ["team/p"], "allocatable": effect in (None, "None")}
    expected = [(f"{DRIVER}/node/gpu-1", details)] if health == "Unhealthy" and any(details.values()) else []
    assert [(finding.subject, finding.details) for finding in findings] == expected


@pytest.mark.parametrize(
    ("selector", "withdrawn", "allocatable"),
    [
        (None, False, True),
        (None, True, False),
        ({}, False, False),
        ({"driver": DRIVER, "device": "gpu-0"}, False, False),
        ({"driver": DRIVER, "device": "gpu-7"}, False, True),
        ({"deviceClassName": "gpus"}, False, None),
    ],
)
def test_rules_and_withdrawal_end_allocation(selector, withdrawn, allocatable):
    newer = [made.resource_slice([], generation=2)] if withdrawn else []
    [finding] = found(
        "unhealthy-device",
        pods=[made.pod("p", claims=["c"], health={"opaque": "Unhealthy"})],
        resourceclaims=[made.claim("c", users=["p"])],
        resourceslices=[*newer, made.resource_slice([{"name": "gpu-0"}])],
        devicetaintrules=[{"spec": {"deviceSelector": selector, "taint": {"effect": "NoSchedule"}}}],
    )
    assert finding.details["allocatable"] is allocatable


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4), st.booleans()), max_size=6))
def test_a_pod_books_the_greater_of_its_request_and_its_claim(bookings):
    pods, claims = [], []
    for number, (requested, claimed, ended) in enumerate(bookings):
        name, phase = f"n{number}", "Succeeded" if ended else "Running"
        pods.append(made.pod(name, claims=[name], requests={"cpu": requested}, phase=phase))
        claims.append(made.claim(name, users=[name], consumedCapacity={"dra.cpu/cpu": claimed}))
    live = [(requested, claimed) for requested, claimed, ended in bookings if not ended]
    excess = sum(map(max, live)) - 8
    by_claims = any(claimed > requested for requested, claimed in live)
    findings = found("overbooked-node", pods=pods, resourceclaims=claims)
    assert [finding.details["excess"] for finding in findings] == ([excess] if excess > 0 and by_claims else [])


@given(st.lists(st.integers(0, 2), min_size=1, max_size=4), st.integers(1, 8))
def test_a_shared_claim_counts_once(requests, claimed):
    pods = [made.pod(f"p{number}", claims=["c"], requests={"cpu": cpu}) for number, cpu in enumerate(requests)]
    pods.append(made.pod("rest", requests={"cpu": 8 - sum(requests)}))
    findings = found("overbooked-node", pods=pods, resourceclaims=[made.claim("c", consumedCapacity={"cpu": claimed})])
    assert sum(finding.details["excess"] for finding in findings) == max(0, claimed - sum(requests))


@pytest.mark.parametrize(
    ("size", "named", "counts"), [("80Gi", False, False), ("80Gi", True, True), ("60Gi", False, True)]
)
def test_a_gpus_memory_is_not_the_nodes(size, named, counts):
    seen = snapshot(
        pods=[made.pod("p", claims=["c"]), made.pod("rest", requests={"memory": "59Gi"})],
        resourceclaims=[made.claim("c", users=["p"], consumedCapacity={"memory": "40Gi"})],
        resourceslices=[made.resource_slice([{"name": "gpu-0", "capacity": {"memory": {"value": size}}}])],
    )
    result = survey.judge(seen, Criteria(memory_drivers=frozenset([DRIVER] if named else [])))
    assert ("overbooked-node" in result.findings) == counts
    assert any("--memory-driver" in note for note in result.notes) != counts


@given(st.booleans(), st.booleans())
def test_whole_devices_count_as_cpus_where_that_is_said(named, admin):
    findings = found(
        "overbooked-node",
        Criteria(cpu_drivers=frozenset([DRIVER] if named else [])),
        pods=[made.pod("p", claims=["c"]), made.pod("rest", requests={"cpu": 8})],
        resourceclaims=[made.claim("c", ["cpu-0", "cpu-1"], adminAccess=admin)],
    )
    assert [finding.details["excess"] for finding in findings] == ([2] if named and not admin else [])


FATES = {
    "running": {},
    "leaving": {"due_to_go": NOW - 299},
    "overdue": {"due_to_go": NOW - 300},
    "ended": {"phase": "Succeeded"},
    "gone": None,
}


@given(st.lists(st.sampled_from(list(FATES)), max_size=3))
def test_a_claim_is_leaked_when_none_of_its_pods_has_a_use_for_it(fates):
    users = {f"p{number}": FATES[fate] for number, fate in enumerate(fates)}
    pods = [made.pod(name, claims=["c"], **state) for name, state in users.items() if state is not None]
    leaked = found("leaked-claim", pods=pods, resourceclaims=[made.claim("c", users=users)])
    assert bool(leaked) == {"running", "leaving"}.isdisjoint(fates)


def test_claims_that_are_awaited_unallocated_or_held_by_something_else_are_not_leaked():
    foreign = made.claim("foreign", users=["group"])
    foreign["status"]["reservedFor"][0] |= {"apiGroup": "example.com", "resource": "podgroups"}
    claims = [made.claim("awaited"), made.claim("unallocated", []), foreign]
    waiting = made.pod("p", node=None, phase="Pending", claims=["awaited"])
    assert found("leaked-claim", pods=[waiting], resourceclaims=claims) == []


@given(*[st.sampled_from([None, "one", "another"])] * 2)
def test_only_what_both_looks_see_is_found(first, second):
    looks = (snapshot(resourceclaims=[made.claim("c", users=[gone])] if gone else []) for gone in (first, second))
    assert bool(survey.audit(lambda: next(looks), CRITERIA, settle=0).findings) == (first == second is not None)


def node_with(name, ready="True", since=LONG_AGO, cpu="8", taints=(), **labels):
    node = made.node(name, cpu)
    node["metadata"]["labels"] = {"kubernetes.io/hostname": name} | labels
    node["spec"] = {"taints": [{"key": key} for key in taints]}
    node["status"]["conditions"] = [{"type": "Ready", "status": ready, "lastTransitionTime": made.stamp(since)}]
    return node


@given(ages, st.sampled_from(["True", "False", "Unknown"]), st.sampled_from(["Running", "Failed"]), st.booleans())
def test_a_pod_is_stuck_terminating_only_on_a_ready_node_and_with_claims(age, ready, phase, has_claims):
    pod = made.pod("p", claims=["c"] * has_claims, phase=phase, due_to_go=NOW - age)
    stuck = found("stuck-terminating", pods=[pod], nodes=[node_with("node", ready)])
    assert bool(stuck) == (age >= 300 and (ready, phase, has_claims) == ("True", "Running", True))


@given(ages, st.sampled_from(["True", "False", "Unknown"]), st.sampled_from(["node", "other"]))
def test_a_claim_is_on_a_lost_node_once_its_pods_node_has_been_silent_for_long_enough(age, ready, place):
    lists = {"pods": [made.pod("p", node=place, claims=["c"])], "resourceclaims": [made.claim("c", users=["p"])]}
    held = found("claim-on-lost-node", nodes=[node_with("node", ready, NOW - age), node_with("other")], **lists)
    assert bool(held) == (age >= 300 and (ready, place) == ("Unknown", "node"))


@given(st.lists(st.tuples(st.sampled_from(["gpu-0", "gpu-1"]), st.booleans()), max_size=4))
def test_a_device_in_two_claims_is_found_unless_one_has_admin_access(holders):
    claims = [made.claim(f"c{n}", [device], adminAccess=admin) for n, (device, admin) in enumerate(holders)]
    twice = {device for device, _ in holders if holders.count((device, False)) > 1}
    assert {one.subject.rpartition("/")[2] for one in found("double-allocation", resourceclaims=claims)} == twice


@given(st.lists(st.integers(1, 600), min_size=1, max_size=4))
def test_shares_are_found_only_beyond_the_capacity(portions):
    device = {"name": "gpu-0", "allowMultipleAllocations": True, "capacity": {"memory": {"value": "1Gi"}}}
    claims = [
        made.claim(f"c{n}", shareID=str(n), consumedCapacity={"memory": f"{one}Mi"}) for n, one in enumerate(portions)
    ]
    over = found("double-allocation", resourceclaims=claims, resourceslices=[made.resource_slice([device])])
    assert bool(over) == (sum(portions) > 1024)


@given(ages, st.integers(1, 3), st.integers(1, 3), st.booleans())
def test_a_pool_is_judged_by_its_newest_generation_once_it_has_settled(age, slices, stated, has_devices):
    newest = [made.resource_slice([{"name": f"gpu-{n}"}] * has_devices, generation=2) for n in range(slices)]
    for one in newest:
        one["spec"]["pool"]["resourceSliceCount"] = stated
    newest[0]["metadata"]["managedFields"] = [{"time": made.stamp(NOW - age)}]
    listed = [made.resource_slice([{"name": "old"}]), *newest, made.resource_slice([])]

    assert bool(found("incomplete-pool", resourceslices=listed)) == (age >= 300 and slices != stated)
    assert bool(found("empty-pool", resourceslices=listed)) == (age >= 300 and slices == stated and not has_devices)


@pytest.mark.parametrize(
    ("others", "lacking"),
    [
        ([node_with("c", pool="gpu", zone="3")], ["c"]),
        ([node_with("c", pool="cpu", zone="1")], []),
        ([node_with("c", pool="gpu", cpu="4")], []),
        ([node_with("c", pool="gpu", taints=["node-role.kubernetes.io/control-plane"])], []),
        ([node_with("c", "Unknown", pool="gpu")], []),
        ([node_with("c", since=NOW - 10, pool="gpu")], []),
        ([node_with(name, pool="gpu") for name in "cde"], []),
    ],
)
def test_only_a_node_like_those_that_have_the_driver_lacks_its_slices(others, lacking):
    nodes = [node_with("a", pool="gpu", zone="1"), node_with("b", pool="gpu", zone="2"), *others]
    slices = [made.resource_slice([{"name": "gpu-0"}], node=name) for name in "ab"]
    assert [one.node for one in found("missing-slices", nodes=nodes, resourceslices=slices)] == lacking
