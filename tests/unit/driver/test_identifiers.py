"""Devices that do not overlap share no identifier, and a container gets those of its own device."""

import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dra_conformance.driver.devices import identifiers
from dra_conformance.driver.devices.claim_ref import ClaimRef
from dra_conformance.driver.devices.container_edits import CORES, DEVICE_NODE, LINK, MOUNT, VARIABLE, Edit
from dra_conformance.driver.devices.identifiers import Identifier
from dra_conformance.driver.devices.slices import Slices
from dra_conformance.driver.oracles.identity_rules import disagreements

BUS_ID = "resource.kubernetes.io/pciBusID"
A, B, C = (f"GPU-{uuid.uuid5(uuid.NAMESPACE_DNS, name)}" for name in "abc")
HERE, BESIDE, THERE = "0000:3b:00.0", "0000:3b:00.1", "0000:5e:00.0"


def device(name, attributes, counters=None, amount="1"):
    typed = {key: {"int" if isinstance(value, int) else "string": value} for key, value in attributes.items()}
    uses = [{"counterSet": counters, "counters": {"memory": {"value": amount}}}] if counters else []
    return {"name": name, "attributes": typed, "consumesCounters": uses}


def shared(*devices, **place):
    spec = {"pool": {"name": "node"}, "devices": devices} | (place or {"nodeName": "node"})
    return Slices([{"spec": spec}]).shared_identifiers()


def pair(first, second=None, names=("gpu-0", "gpu-1")):
    return device(names[0], first), device(names[1], first | (second or {}))


@pytest.mark.parametrize(
    ("name", "identifier"),
    [
        *((name, Identifier.UUID) for name in ("uuid", "UUID", "a.example.com/gpuUUID", "device_uuid", "uniqueID")),
        *((name, Identifier.SERIAL) for name in ("serial", "serialNumber")),
        *((name, Identifier.BUS_ADDRESS) for name in (BUS_ID, "pciAddress", "PCIeAddress", "pciAddr", "bdf")),
        ("dra.net/ifName", Identifier.INTERFACE),
        ("dra.cpu/cpuID", Identifier.CPU),
        *((name, None) for name in ("parentUUID", "pfPciAddress", "boardSerial", "cliqueUUID", "partitionIndex")),
        *((name, None) for name in ("resource.kubernetes.io/pcieRoot", "pciId", "deviceID", "coreID", "fluid")),
    ],
)
def test_an_attribute_identifies_its_device_only_if_its_name_says_nothing_else(name, identifier):
    found = identifiers.own_identifiers(device("gpu", {name: "1234567"}))

    assert found == ({name: (identifier, "1234567")} if identifier else {})


@given(st.text(), st.text())
def test_any_name_and_value_can_be_read(name, value):
    assert set(identifiers.own_identifiers(device("gpu", {name: value, "uuid": value}))) <= {name, "uuid"}


@pytest.mark.parametrize(
    "devices",
    [
        pair({"uuid": A}),
        pair({"uuid": A, "index": 0}, {"uuid": A.upper(), "index": 1}),
        pair({"uuid": A, BUS_ID: HERE}, {BUS_ID: THERE}),
        pair({"uuid": A, BUS_ID: HERE, "type": "gpu"}, {BUS_ID: THERE, "type": "vfio"}),
        pair({"uuid": A, BUS_ID: HERE}, {"uuid": B}),
        pair({"serial": "1324821083812", BUS_ID: HERE}, {BUS_ID: THERE}),
        pair({"uuid": A, "parentUUID": C}, names=("mig-0", "mig-1")),
        pair({BUS_ID: HERE, "parentUUID": A}, {"parentUUID": B}, names=("mig-0", "mig-1")),
        pair({"pciAddress": BESIDE, "pfPciAddress": HERE, "vfID": 0}, {"vfID": 1}),
        (device("gpu-0-part-0", {"uuid": A}, "gpu-0"), device("gpu-1-part-0", {"uuid": A}, "gpu-1")),
    ],
)
def test_two_devices_with_one_identifier_are_found(devices):
    (problem,) = shared(*devices)

    assert f"{devices[0]['name']} and {devices[1]['name']}" in problem


SOUND = {
    "their own": pair({"uuid": A, BUS_ID: HERE, "pcieRoot": "pci0000:00"}, {"uuid": B, BUS_ID: THERE}),
    "partitions": (device("a", {"uuid": A}, "gpu-0"), device("b", {"uuid": A}, "gpu-0")),
    "partitions without counters": pair({"uuid": A, "partition": 0}, {"partition": 1}, names="ab"),
    "partitions with a parent": pair({"uuid": A, "parentUUID": C, BUS_ID: HERE}, {"uuid": B}),
    "a parent's, and said so": pair({"uuid": C, "parentUUID": C}),
    "a whole and its part": (device("a", {BUS_ID: HERE}), device("b", {BUS_ID: HERE, "parentUUID": A})),
    "replicas": pair({"uuid": A}, names=("gpu-0-replica-0", "gpu-0-replica-1")),
    "numbered after the whole": pair({"uuid": A}, names=("gpu-0", "gpu-0-1")),
    "ports as functions": pair({"serial": "MT2113X00001", BUS_ID: HERE}, {BUS_ID: BESIDE}),
    "ports of one function": pair({"pciAddress": HERE, "ifName": "ens1"}, {"ifName": "ens1d1"}),
    "virtual functions": pair({"serial": "MT2113X00001", BUS_ID: HERE, "vfID": 0}, {BUS_ID: THERE, "vfID": 1}),
    "two uses": pair({"uuid": A, BUS_ID: HERE, "type": "gpu"}, {"uuid": B, "type": "vfio"}),
}


@pytest.mark.parametrize("devices", SOUND.values(), ids=SOUND)
def test_parts_ports_and_uses_of_one_card_may_share(devices):
    assert shared(*devices) == []


@pytest.mark.parametrize("value", ["", " ", "N/A", "Unknown", "Not Specified", f"GPU-{uuid.UUID(int=0)}", "0xffff", 0])
def test_a_placeholder_identifies_nothing(value):
    assert shared(*pair({"uuid": value, "serial": value})) == []


def test_a_bus_address_is_compared_only_on_one_node():
    assert shared(*pair({BUS_ID: HERE}), allNodes=True) == []
    assert shared(*pair({"uuid": A}), allNodes=True)


def attributes_of(number):
    return {
        "uuid": f"GPU-{uuid.uuid5(uuid.NAMESPACE_DNS, str(number))}",
        "serial": f"SN{number:06}1",
        BUS_ID: f"0000:{number + 16:02x}:00.0",
        "mac": f"02:00:00:00:01:{number:02x}",
        "ifName": f"ens{number}",
        **dict.fromkeys(("index", "minor", "cpuID"), number),
    }


PUBLISHED = {("node", f"gpu-{number}"): device(f"gpu-{number}", attributes_of(number)) for number in range(12)}
STYLES = [
    lambda of: Edit(VARIABLE, "ACME_VISIBLE_DEVICES", of["uuid"].removeprefix("GPU-").upper()),
    lambda of: Edit(VARIABLE, "CARD", of["serial"]),
    lambda of: Edit(VARIABLE, "PCIDEVICE_ACME", f"0000{of[BUS_ID]}"),
    lambda of: Edit(MOUNT, f"/dev/dri/by-path/pci-{of[BUS_ID]}-card"),
    lambda of: Edit(LINK, "net1", of["mac"]),
    lambda of: Edit(LINK, of["ifName"], "06:00:00:00:00:00"),
    lambda of: Edit(VARIABLE, "ACME_VISIBLE_DEVICES", str(of["index"])),
    lambda of: Edit(VARIABLE, "GPU_INDEX", str(of["index"])),
    lambda of: Edit(DEVICE_NODE, f"/dev/acme{of['minor']}", f"c3:{of['minor']:x}"),
    lambda of: Edit(CORES, "", str(of["cpuID"])),
]
numbers = st.integers(0, 11)


def problems(allocated, *edits, published=PUBLISHED, **fields):
    results = tuple({"pool": "node", "device": f"gpu-{number}", **fields} for number in allocated)
    return list(disagreements(ClaimRef("namespace", "claim", results=results), edits, published))


@given(st.sets(numbers, min_size=1, max_size=4), st.lists(st.sampled_from(STYLES)))
def test_a_container_with_the_identifiers_of_its_devices_passes(allocated, styles):
    assert problems(allocated, *(style(attributes_of(number)) for style in styles for number in allocated)) == []


@given(numbers, st.integers(1, 11), st.sampled_from(STYLES))
def test_a_container_with_the_identifier_of_another_device_fails(own, other, style):
    found = problems([own], style(attributes_of(other)))

    assert [f"got that of gpu-{other}:" in text for text in found] == [True] * (own != other)


@pytest.mark.parametrize(
    "edits",
    [
        [Edit(VARIABLE, "ACME_VISIBLE_DEVICES", "0"), Edit(DEVICE_NODE, "/dev/acme0", "1:3")],
        [Edit(DEVICE_NODE, "/dev/acme0", "c3:5"), Edit(DEVICE_NODE, "/dev/acme-uvm", "ea:1")],
        [Edit(VARIABLE, "ALL_GPUS", ",".join(attributes_of(number)["uuid"] for number in range(12)))],
        [Edit(VARIABLE, "PEER_UUID", attributes_of(1)["uuid"]), Edit(VARIABLE, "PF_ADDRESS", "0000:11:00.0")],
        [Edit(VARIABLE, name, "1") for name in ("JOB_COMPLETION_INDEX", "PARTITION_INDEX", "NUM_CPUS", "GPU_COUNT")],
        [Edit(VARIABLE, "SESSION_UUID", A), Edit(VARIABLE, "GPU_UUID", A.replace("GPU", "MIG"))],
    ],
)
def test_what_only_looks_like_another_device_passes(edits):
    assert problems([5], *edits) == []


def test_a_variable_that_is_named_as_the_attribute_is_not_counted_anew():
    assert problems([5], Edit(VARIABLE, "GPU_INDEX", "0"))
    assert problems([0], Edit(VARIABLE, "GPU_INDEX", "1"), Edit(VARIABLE, "ACME_VISIBLE_DEVICES", "0"))
    assert problems([5], Edit(VARIABLE, "LOCAL_GPU_INDEX", "0")) == []


def test_a_link_may_have_any_usual_name_in_the_pod():
    published = {("node", f"gpu-{number}"): device("nic", {"ifName": f"eth{number}"}) for number in (1, 2)}

    assert problems([2], Edit(LINK, "eth1"), published=published) == []


def test_a_partition_may_show_its_parent_and_not_its_sibling():
    parts = [device("whole", {"uuid": A}, "gpu", "2"), device("a", {"uuid": B}, "gpu"), device("b", {"uuid": C}, "gpu")]
    published = {("node", f"gpu-{number}"): part for number, part in enumerate(parts)}

    assert problems([1], Edit(VARIABLE, "GPU_UUID", A), published=published) == []
    assert problems([1], Edit(VARIABLE, "GPU_UUID", C), published=published)


def test_a_uuid_that_no_device_has_disagrees_too_unless_the_device_is_shared():
    edit = Edit(VARIABLE, "GPU_0_UUID", A)

    assert problems([0], edit) == [f"the uuid of gpu-0 is {attributes_of(0)['uuid'].lower()}, and it got {edit}"]
    assert problems([0], edit, shareID="share") == []


def disagreements_of_second(attributes, edit):
    published = {("node", f"acc-{number}"): device(f"acc-{number}", attributes(number)) for number in range(4)}
    claim = ClaimRef("namespace", "claim", results=({"pool": "node", "device": "acc-1"},))
    return list(disagreements(claim, [edit], published))


@pytest.mark.parametrize(
    "edit",
    [
        Edit(VARIABLE, "NEURON_RT_VISIBLE_CORES", "2-3"),
        Edit(VARIABLE, "NCCL_IB_GID_INDEX", "3"),
        Edit(VARIABLE, "HABANA_VISIBLE_MODULES", "3"),
        Edit(DEVICE_NODE, "/dev/vfio/2", "f1:0"),
    ],
)
def test_numbers_that_count_something_else_name_no_device(edit):
    assert not disagreements_of_second(lambda number: {"index": number, "minor": number}, edit)


def test_virtual_functions_have_bus_addresses_of_their_own():
    wrong = Edit(VARIABLE, "VF_PCI_ADDRESS", "0000:3b:00.2")

    assert disagreements_of_second(lambda number: {"pciAddress": f"0000:3b:00.{number}"}, wrong)
    assert shared(*pair({"pciAddress": HERE, "pfName": "eth0"}, names=("vf-0", "vf-1")))
