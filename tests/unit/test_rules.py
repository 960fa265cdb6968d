"""Properties of our parsers and rules."""

import os
import unicodedata
from decimal import Decimal
from itertools import groupby
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dra_conformance import Gap
from dra_conformance.audit.booking import booking, pod_request
from dra_conformance.audit.cores import parse_cpu_list, shared_cores
from dra_conformance.cluster.own_cgroups import Hierarchy, find_hierarchies
from dra_conformance.errors import UsageError
from dra_conformance.kube.quantity import format_quantity, parse_quantity
from dra_conformance.options.values import format_gates, parse_gates
from dra_conformance.plugin.ordering import spread
from dra_conformance.text import printable
from node_common import mountinfo
from node_common.calls import CallLog, read_calls
from node_common.mountinfo import Mount

gate_names = st.text("ABab", min_size=1, max_size=6)
core_sets = st.frozensets(st.integers(0, 40))
millicores = st.integers(0, 8000)


@given(st.dictionaries(gate_names, st.booleans()))
def test_gates_survive_formatting(gates):
    assert parse_gates(format_gates(gates)) == gates


@given(st.lists(st.sampled_from(["A", "b", "=", "true", "False", ",", " ", "\n", "-", "\u017f"])).map("".join))
def test_gates_are_understood_in_full_or_refused(text):
    try:
        gates = parse_gates(text)
    except UsageError:
        return
    items = {"".join(item.split()).lower() for item in text.split(",")} - {""}
    assert items == set(format_gates(gates).lower().split(",")) - {""}


def test_a_gate_cannot_be_both_on_and_off():
    with pytest.raises(UsageError, match="both"):
        parse_gates("A=true,A=false")


@given(core_sets)
def test_cpu_lists_as_the_kernel_writes_them(cores):
    runs = [[core for _, core in run] for _, run in groupby(enumerate(sorted(cores)), lambda pair: pair[1] - pair[0])]
    text = ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    assert parse_cpu_list(f"{text}\n") == cores


@pytest.mark.parametrize("text", ["3-1", "a", "1-", "-1", "1 2", "0-99999999999", "\u0663"])
def test_bad_cpu_lists(text):
    with pytest.raises(ValueError, match="not a list of CPUs"):
        parse_cpu_list(text)


@given(core_sets, core_sets)
def test_shared_cores_are_the_intersection(first, second):
    assert shared_cores({"b": second, "a": first}) == {core: ["a", "b"] for core in first & second}


@given(st.text("ab -\t\n\\04\x0c\u2028", min_size=1), st.sampled_from(["", " shared:1", " shared:1 master:2"]))
def test_mountinfo_with_any_path(name, tags):
    escaped = "".join(f"\\{ord(letter):03o}" if letter in " \t\n\\" else letter for letter in name)
    line = f"36 35 98:0 /{escaped} /mnt/{escaped} rw{tags} - ext4 /dev/root rw,errors=continue\n"
    options, device = ("rw", "errors=continue"), os.makedev(98, 0)
    assert mountinfo.parse(line) == [Mount(f"/{name}", f"/mnt/{name}", "ext4", options, device)]


@given(st.lists(st.text("ab:.", min_size=1).map("x{}".format), max_size=4), st.integers(0, 4), st.booleans())
def test_own_cgroup_is_found_under_whatever_part_is_mounted(parts, hidden, v2):
    own, root = "/" + "/".join(parts), "/" + "/".join(parts[:hidden])
    mounts = [
        Mount("/", Path("/cg"), "tmpfs", ("rw", "cpu", "cpuacct"), 0),
        Mount(root, Path("/cg/cpu"), "cgroup", ("rw", "cpu", "cpuacct"), 0),
        Mount(root, Path("/cg/unified"), "cgroup2", ("rw",), 0),
    ]

    found = find_hierarchies(f"2:memory:{own}\n1:cpu,cpuacct:{own}\n0::{own}\n", mounts, v2)

    controllers, mounted = ("", "/cg/unified") if v2 else ("cpu,cpuacct", "/cg/cpu")
    assert found == [Hierarchy(controllers, Path(mounted, *parts[hidden:]))]


def container(milli, **more):
    return {"resources": {"requests": {"cpu": f"{milli}m"}}, **more}


def pod(name, milli, node="n", phase="Running"):
    spec = {"nodeName": node, "containers": [container(milli)], "resourceClaims": [{"resourceClaimName": name}]}
    return {"metadata": {"namespace": "ns"}, "spec": spec, "status": {"phase": phase}}


def claim(name, milli):
    results = [{"consumedCapacity": {"example.com/cpu": f"{milli}m", "memory": "1Gi"}}]
    return {"metadata": {"namespace": "ns", "name": name}, "status": {"allocation": {"devices": {"results": results}}}}


@given(st.lists(st.tuples(millicores, millicores), max_size=5), millicores)
def test_booking_counts_live_pods_of_the_node_and_each_claim_once(amounts, allocatable):
    node = {"metadata": {"name": "n"}, "status": {"allocatable": {"cpu": f"{allocatable}m"}}}
    pods = [pod(f"c{number}", requested) for number, (requested, _) in enumerate(amounts)]
    pods += [pod("c0", 0), pod("far", 500, node="other"), pod("done", 500, phase="Failed")]
    claims = [claim(f"c{number}", claimed) for number, (_, claimed) in enumerate(amounts)]

    found = booking(node, pods, [*claims, claim("far", 500), claim("done", 500), claim("unused", 500)], "cpu")

    assert found.excess * 1000 == max(0, sum(map(sum, amounts)) - allocatable)
    assert found.claimed * 1000 == sum(claimed for _, claimed in amounts)


@given(millicores, millicores, millicores, millicores)
def test_a_pods_request_is_its_peak(sidecar, init, main, overhead):
    starters = [container(sidecar, restartPolicy="Always"), container(init)]
    spec = {"initContainers": starters, "containers": [container(main)], "overhead": {"cpu": f"{overhead}m"}}
    assert pod_request({"spec": spec}, "cpu") * 1000 == sidecar + max(init, main) + overhead


@given(st.integers(0, 10**15))
def test_quantities_survive_formatting(milli):
    assert parse_quantity(format_quantity(Decimal(milli) / 1000)) * 1000 == milli


@given(st.text(st.characters(max_codepoint=0xA0) | st.characters(categories=["Cs", "L"])))
def test_printable_spells_out_control_characters_and_keeps_the_rest(text):
    def is_control(letter):
        return unicodedata.category(letter) in ("Cc", "Cs") and letter not in "\t\n"

    assert not any(map(is_control, printable(text)))
    assert all(printable(letter) == letter for letter in text if not is_control(letter))


@given(st.lists(st.text(), min_size=1, max_size=4), st.integers(1, 40))
def test_a_call_log_cut_in_mid_line_keeps_earlier_calls_and_goes_on(tmp_path_factory, errors, cut):
    path = tmp_path_factory.mktemp("log") / "calls"
    log = CallLog(path)
    for error in errors:
        log.note("Before", error=error)
    path.write_bytes(path.read_bytes()[: -1 - cut])

    CallLog(path).note("After")

    assert [(call.method, call.error) for call in read_calls(path)] == [
        *(("Before", error) for error in errors[:-1]),
        ("After", None),
    ]


@given(st.integers(0, 40), st.integers(2, 10))
def test_spreading_over_workers_loses_no_check(count, workers):
    assert sorted(spread(list(range(count)), workers)) == list(range(count))


@pytest.mark.parametrize(
    ("version", "is_open", "may_be_open"),
    [
        ("v1.34.3", True, True),
        ("v1.34.3-gke.100", True, True),
        ("v1.34.10", False, True),
        ("v1.35.0-rc.1", False, False),
    ],
)
def test_a_gap_is_recorded_by_patch_release(version, is_open, may_be_open):
    gap = Gap("G", "https://example.com", open_in=[">=1.34.0,<=1.34.3"], unsure_in=[">1.34.3,<1.35.0"])
    assert (gap.is_open_in(version), gap.may_be_open_in(version)) == (is_open, may_be_open)
