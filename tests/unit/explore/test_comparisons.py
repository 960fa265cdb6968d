"""What counts as a leak in a soak, and as the same inventory after a fault."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dra_conformance.driver.oracles.state_rules import inventory_difference
from dra_conformance.explore import growth
from node_agent.protocol import Usage


def usages(name, values):
    return [Usage(**dict.fromkeys(Usage.__struct_fields__, 10) | {name: value}) for value in values]


@given(st.sampled_from(Usage.__struct_fields__), st.integers(0, 10**9), st.integers(25, 400))
def test_what_grows_with_each_cycle_is_a_leak(name, start, cycles):
    each = 64 << 10 if name == "memory" else 1

    assert len(growth.leaks(usages(name, [start + each * cycles * n for n in range(5)]), cycles)) == 1


@given(st.sampled_from(Usage.__struct_fields__), st.lists(st.integers(0, 10**9), min_size=4, max_size=8))
def test_what_levels_off_is_no_leak(name, warming_up):
    assert growth.leaks(usages(name, [*sorted(warming_up), max(warming_up)]), 40) == []


def slices(*devices, count=None):
    pool = {"name": "node", "generation": 1, "resourceSliceCount": count or len(devices)}
    return [{"spec": {"pool": pool, "devices": [{"name": name} for name in names]}} for names in devices]


@pytest.mark.parametrize(
    ("now", "difference"),
    [
        (slices("b", "a"), None),
        (slices("a"), "1 of 2 devices are missing: node/b"),
        (slices("ab", "ab"), "node/a is listed 2 times"),
        (slices("ab", count=2), "pool node has 1 slices, and resourceSliceCount says [2]"),
    ],
)
def test_the_inventory_is_the_same_in_any_order_of_slices(now, difference):
    assert inventory_difference(slices("ab"), now, ()) == difference
