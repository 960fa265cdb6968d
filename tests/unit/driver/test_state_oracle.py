"""The state oracle's rules find what a driver leaves behind, and let be what a sound driver keeps."""

import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dra_conformance.driver.oracles import state_rules as rules
from dra_conformance.driver.oracles.state_rules import Comparison, Snapshot

UID = "0b9a1c52-claim"
HOME = "/var/lib/kubelet/plugins/example.com"


def spec(*names):
    return json.dumps({"kind": "example.com/gpu", "devices": [{"name": name} for name in names]})


def devices(*names, **fields):
    return {("node", name): {"name": name, **fields} for name in names}


BEFORE = Snapshot(
    specs={"/run/cdi/base.json": spec("gpu-0")},
    files=frozenset({f"{HOME}/lock"}),
    mounts=frozenset({"/"}),
    links=frozenset({"eth0", "net1"}),
    inspect="leases: none\nuptime 12",
    devices=devices("gpu-0", "gpu-1"),
)
FIRST_TIME, REPEATED = Comparison([UID]), Comparison([UID], repeated=True)


def after(**changes):
    """Each set or mapping is added to."""
    return replace(BEFORE, **{name: getattr(BEFORE, name) | value for name, value in changes.items()})


@pytest.mark.parametrize(
    ("now", "part"),
    [
        (after(specs={f"/run/cdi/{UID}.json": spec("x")}), rules.SPECS),
        (after(specs={"/run/cdi/base.json": spec("gpu-0", UID)}), rules.SPECS),
        (after(files={f"{HOME}/{UID}/settings"}), rules.FILES),
        (after(mounts={f"{HOME}/{UID}"}), rules.MOUNTS),
        (replace(BEFORE, links=frozenset({"eth0"})), rules.LINKS),
        (replace(BEFORE, inspect="leases: gpu-0\nuptime 12"), rules.INSPECT),
        (replace(BEFORE, devices=devices("gpu-0")), rules.SLICES),
    ],
)
def test_what_is_left_of_a_claim_is_found_at_once(now, part):
    assert list(FIRST_TIME.differences(BEFORE, now)) == [part]


@pytest.mark.parametrize(
    ("now", "part"),
    [
        (after(specs={"/run/cdi/common.json": spec("common")}), rules.SPECS),
        (after(files={f"{HOME}/checkpoint.json"}), rules.FILES),
        (after(mounts={"/run/example/shm"}), rules.MOUNTS),
        (after(links={"bridge0"}), rules.LINKS),
        (after(devices=devices("gpu-2")), rules.SLICES),
        (after(devices=devices("gpu-0", taints=[{"key": "busy", "effect": "NoSchedule"}])), rules.SLICES),
    ],
)
def test_what_a_driver_makes_once_is_a_leak_only_when_it_grows_again(now, part):
    assert not FIRST_TIME.differences(BEFORE, now)
    assert list(REPEATED.differences(BEFORE, now)) == [part]
    assert not replace(REPEATED, dedicated=False).differences(BEFORE, now)


@pytest.mark.parametrize(
    "now",
    [
        BEFORE,
        after(files={f"{HOME}/{UID}.log"}),
        after(mounts={f"/var/lib/kubelet/pods/{UID}/volumes/token"}),
        replace(BEFORE, files=frozenset({f"{HOME}/lock-2"})),
        replace(BEFORE, inspect="leases: none\nuptime 13"),
    ],
)
def test_logs_the_kubelets_mounts_and_clocks_are_no_leak(now):
    changing = rules.changing_lines("leases: none\nuptime 10", "leases: none\nuptime 11")

    assert not replace(REPEATED, changing_inspect_lines=changing).differences(BEFORE, now)


def test_an_attribute_that_changes_by_itself_is_let_be():
    first, second, third = (Snapshot(devices=devices("gpu-0", attributes={"heat": {"int": n}})) for n in range(3))

    assert REPEATED.differences(second, third)
    assert not replace(REPEATED, changing_attributes=rules.changing_attributes(first, second)).differences(
        second, third
    )


def listing(*slices):
    return rules.listing(
        [{"spec": {"pool": {"name": "node"}, "devices": [{"name": name} for name in names]}} for names in slices], ()
    )


@given(st.permutations("abcd"), st.booleans())
def test_the_order_of_devices_counts_and_that_of_slices_does_not(names, swapped):
    now = listing("xy", names) if swapped else listing(names, "xy")

    assert bool(rules.listing_difference(listing("abcd", "xy"), now)) == (names != list("abcd"))


@pytest.mark.parametrize("names", ["ab", "abcd"])
def test_a_device_more_or_fewer_is_a_difference(names):
    assert "absent" in rules.listing_difference(listing("abc"), listing(names))
