"""Which steps a fault meets."""

import pytest

from node_agent.protocol.fault import When

STEPS = ["open /a", "write /a", "write /b", "write /a", "write /a", "rename /a"]


@pytest.mark.parametrize(
    ("when", "met"),
    [
        (When(), [1]),
        (When(3), [3]),
        (When(5, lasting=True), [5, 6]),
        (When(2, "write /a"), [4]),
        (When(2, "write /a", lasting=True), [4, 5]),
        (When(2, "write /b", lasting=True), []),
        (When(1, "write"), []),
    ],
)
def test_it_counts_among_the_steps_of_its_name_or_among_all(when, met):
    numbered = enumerate(STEPS, 1)
    assert [number for number, name in numbered if when.meets(name, STEPS[:number].count(name), number)] == met
