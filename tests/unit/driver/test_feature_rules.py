"""The rules behind the checks of optional features."""

import json
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dra_conformance.driver.calls.health import HealthReport, overdue
from dra_conformance.driver.devices import metadata, status_rules
from dra_conformance.driver.devices.claim_ref import ClaimRef
from dra_conformance.driver.devices.claim_specs import as_prioritized_list
from dra_conformance.driver.devices.slices import STANDARD_PREFIX, Slices
from dra_conformance.driver.launch.second_instance import has_socket_of_its_own
from node_agent.protocol import Registration

NODE = {"metadata": {"name": "node", "uid": "1"}}
CLAIM = ClaimRef("ns", "claim", results=({"request": "main/sub", "pool": "node", "device": "a", "shareID": "s"},))


def resource_slice(owners=(), **spec):
    metadata = {"name": "slice", "ownerReferences": list(owners)}
    return {"metadata": metadata, "spec": {"nodeName": "node", "pool": {"name": "node"}} | spec}


def counters(amounts):
    return {name: {"value": str(amount)} for name, amount in amounts.items()}


def partitioned(offered, **devices):
    listed = [
        {"name": name, "consumesCounters": [{"counterSet": "gpu", "counters": counters(amounts)}]}
        for name, amounts in devices.items()
    ]
    return [
        resource_slice(sharedCounters=[{"name": "gpu", "counters": counters(offered)}]),
        resource_slice(devices=listed),
    ]


@pytest.mark.parametrize(
    ("attribute", "value", "is_sound"),
    [
        ("pcieRoot", {"string": "pci0000:3a"}, True),
        ("pcieRoot", {"strings": ["pci0000:00", "pci10000:e0"]}, True),
        ("pcieRoot", {"string": "0000:3a"}, False),
        ("pciBusID", {"string": "0000:00:1f.7"}, True),
        ("pciBusID", {"string": "0000:00:1F.7"}, False),
        ("numaNode", {"int": 0}, True),
        ("numaNode", {"ints": [0, 1]}, True),
        ("numaNode", {"int": -1}, False),
        ("numaNode", {"string": "0"}, False),
        ("ofTheFuture", {"bool": True}, True),
    ],
)
def test_forms_of_standard_attributes(attribute, value, is_sound):
    device = {"name": "a", "attributes": {STANDARD_PREFIX + attribute: value}}
    assert (Slices([resource_slice(devices=[device])]).malformed_standard_attributes() == []) is is_sound


@pytest.mark.parametrize(
    ("owners", "problem"),
    [
        ([{"kind": "Node", "name": "node", "uid": "1"}], None),
        ([{"kind": "ClusterPolicy", "name": "operator", "uid": "7"}], None),
        ([{"kind": "Node", "name": "node", "uid": "of an earlier Node"}], "and not node (1)"),
        ([{"kind": "DaemonSet", "name": "driver", "uid": "2"}], "owned by a DaemonSet"),
        ([], "has no owner"),
    ],
)
def test_owners(owners, problem):
    problems = Slices([resource_slice(owners)]).wrong_owners(NODE)
    assert [problem in text for text in problems] == [True] * bool(problem)


def test_a_counter_must_exist_and_its_set_be_unique_unless_it_stands_with_its_devices():
    sets, devices = partitioned({"memory": 8}, half={"memory": 4, "cores": 1})
    assert Slices([sets, sets, devices]).broken_counters() == [
        "pool node has 2 counter sets named gpu",
        "half consumes gpu/cores, which its pool does not have",
    ]
    together = resource_slice(**sets["spec"] | partitioned({}, half={"memory": 4})[1]["spec"])
    assert Slices([together, together]).broken_counters() == []


@given(st.lists(st.dictionaries(st.sampled_from("xy"), st.integers(1, 4), min_size=1), max_size=5))
def test_an_overlap_is_found_exactly_if_two_devices_exceed_a_counter(uses):
    devices = {f"d{number}": use for number, use in enumerate(uses)}

    def exceed(one, other):
        return any(devices[one].get(name, 0) + devices[other].get(name, 0) > 4 for name in "xy")

    pair = Slices(partitioned({"x": 4, "y": 4}, **devices)).overlapping_partitions()

    assert bool(pair) == any(exceed(*two) for two in combinations(devices, 2))
    assert pair is None or exceed(pair[0][1], pair[1][1])


def test_the_parts_of_a_device_are_those_within_the_counters_that_it_takes_whole():
    slices = partitioned({"x": 2, "y": 2}, whole={"x": 2, "y": 2}, left={"x": 2}, quarter={"x": 1}, right={"y": 2})
    assert Slices(slices).overlapping_partitions() == (("node", "quarter"), ("node", "whole"))
    assert len(Slices(slices).parts_of(("node", "whole"))) == 3
    assert Slices(slices).parts_of(("node", "left")) == [("node", "quarter")]


@pytest.mark.parametrize(
    "mapping",
    [
        {"nodeAllocatableResourceMappings": {"cpu": {"capacityKey": "cores"}}},
        {"nodeAllocatableResources": {"cpu": {"mapping": {"capacityKey": "cores"}}}},
    ],
)
def test_a_mapping_must_name_a_capacity_in_either_spelling(mapping):
    devices = [
        {"name": name, "capacity": {capacity: {}}} | mapping for name, capacity in (("a", "cores"), ("b", "cpu"))
    ]
    assert Slices([resource_slice(devices=devices)]).dangling_capacity_keys() == [
        "b maps cpu to the capacity cores, which it does not have"
    ]


def test_a_driver_needs_no_plugin_only_if_every_device_skips_both_calls():
    def skipping(*operations):
        return resource_slice(devices=[{"name": "a"}], skipNodeOperations=operations)

    assert Slices([skipping("*"), skipping("NodePrepareResources", "NodeUnprepareResources")]).need_no_plugin()
    assert not Slices([skipping("*"), skipping("NodeUnprepareResources")]).need_no_plugin()
    assert not Slices([]).need_no_plugin()


def test_an_entry_of_claim_status_counts_for_its_own_share_and_must_not_deny_ready():
    entry = {"pool": "node", "device": "a", "shareID": "s"}
    assert status_rules.incomplete(CLAIM, [entry]) == []
    assert status_rules.incomplete(CLAIM, [entry | {"shareID": "t"}]) == ["a has no entry"]
    denied = entry | {"conditions": [{"type": "Ready", "status": "False", "message": "soon"}]}
    assert status_rules.incomplete(CLAIM, [denied]) == ["a has Ready=False: soon"]


@pytest.mark.parametrize(
    ("network", "delivers_links", "is_true"),
    [
        ({"interfaceName": "net1", "hardwareAddress": "AA:00:00:00:00:01"}, True, True),
        ({"interfaceName": "net1", "hardwareAddress": "aa:00:00:00:00:02"}, True, False),
        ({"interfaceName": "net2"}, True, False),
        ({"interfaceName": "net2"}, False, True),
    ],
)
def test_network_data_is_held_against_the_pods_links(network, delivers_links, is_true):
    entries, links = [{"device": "a", "networkData": network}], {"net1": "aa:00:00:00:00:01"}
    assert (status_rules.untrue_network_data(entries, links, delivers_links=delivers_links) == []) is is_true


def metadata_file(*versions, device="a"):
    content = {"kind": "DeviceMetadata", "requests": [{"devices": [{"pool": "node", "name": device}]}]}
    return "\n".join(json.dumps({"apiVersion": f"metadata.resource.k8s.io/{one}"} | content) for one in versions)


def test_device_metadata_has_its_newest_version_first_and_names_the_allocated_devices():
    assert metadata.problems_with(metadata_file("v1", "v1beta2", "v1beta1", "v1alpha1"), CLAIM) == []
    assert "newest version" in metadata.problems_with(metadata_file("v1alpha1", "v1beta1"), CLAIM)[0]
    assert "it names node/b" in metadata.problems_with(metadata_file("v1beta1", device="b"), CLAIM)[0]


@given(st.text() | st.builds(lambda end: metadata_file("v1beta1")[:end], st.integers(0, 100)))
def test_what_is_no_device_metadata_is_a_problem_and_no_crash(text):
    assert "no JSON stream" in metadata.problems_with(text, CLAIM)[0]


@given(st.lists(st.tuples(st.integers(1, 8), st.sets(st.sampled_from("ab"))), max_size=8))
def test_a_device_is_overdue_exactly_if_one_of_its_own_gaps_is_too_long(steps):
    now, heard = 0, [(0, {"a", "b"})]
    for pause, devices in steps:
        heard.append((now := now + pause, devices))
    reports = [HealthReport(at, {}, {("pool", name): 10 for name in devices}) for at, devices in heard]

    def longest_gap(name):
        times = [at for at, devices in heard if name in devices]
        return max(later - earlier for earlier, later in zip(times, [*times[1:], now], strict=True))

    assert overdue(reports, now, grace=1) == [name for name in "ab" if longest_gap(name) > 11]


@pytest.mark.parametrize(
    ("socket", "is_own"),
    [
        ("gpu2.example.com-reg.sock", False),
        ("gpu2.example.com.sock", False),
        ("gpu2.example.com-0c2f1e9a-52b7-4f0e-9d55-1b6f3c8a7d10-reg.sock", True),
        ("dra-AbCdEfGhIjKlM-reg.sock", True),
    ],
)
def test_a_socket_is_the_instances_own_if_its_name_has_more_than_the_drivers(socket, is_own):
    assert has_socket_of_its_own(Registration(f"/registry/{socket}", 1, 0, None), "gpu2.example.com") is is_own


def test_a_prioritized_list_falls_back_on_the_request_as_it_was():
    exactly = {"deviceClassName": "gpu", "count": 2}
    (request,) = as_prioritized_list({"devices": {"requests": [{"name": "main", "exactly": exactly}]}})["devices"][
        "requests"
    ]
    first, second = request["firstAvailable"]
    assert (request["name"], second, bool(first["selectors"])) == ("main", {"name": "fallback"} | exactly, True)


def test_a_claim_for_another_device_has_a_share_only_if_that_device_allows_one():
    assert CLAIM.for_device(("node", "b"), {}).is_exclusive
    shareable = {"allowMultipleAllocations": True, "capacity": {"memory": {"value": "1Gi"}}}
    assert CLAIM.for_device(("node", "b"), shareable).results[0]["consumedCapacity"] == {"memory": "1Gi"}


def test_a_request_for_all_devices_is_the_first_choice_of_its_list():
    spec = {"devices": {"requests": [{"name": "main", "exactly": {"deviceClassName": "gpu", "allocationMode": "All"}}]}}
    [request] = as_prioritized_list(spec)["devices"]["requests"]
    assert [choice.get("allocationMode") for choice in request["firstAvailable"]] == ["All", None]
