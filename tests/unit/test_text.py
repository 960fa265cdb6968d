"""Values as a failure shows them."""

from decimal import Decimal

import pytest

from dra_conformance.text import expected, printable, shown, without_repeats
from dra_conformance.workloads.claim import AllocatedDevice, Claim
from node_common.calls import Call, ClaimResult


@pytest.mark.parametrize(
    ("value", "text"),
    [
        *((nothing, "none") for nothing in (None, "", [], {}, frozenset())),
        (False, "false"),
        (0, "0"),
        ('it\'s "busy"', 'it\'s "busy"'),
        (frozenset({10, 2}), "2, 10"),
        (Decimal("2.000"), "2"),
        ({"cpu": Decimal("0.5"), 3: {"b", "a"}, "error": None}, '{"cpu": 0.5, "3": ["a", "b"], "error": null}'),
        ([AllocatedDevice("d", "p", "n")], '[{"driver": "d", "pool": "p", "name": "n"}]'),
        ([Claim(None, "ns", "one"), Claim(None, "ns", "two")], "claim one, claim two"),
        (
            [Call(1, "GetInfo", 0, 1, error="busy"), Call(2, "GetInfo", 2, 3)],
            "\n  00:00:00.000 GetInfo(): busy\n  00:00:02.000 GetInfo(): ok",
        ),
    ],
)
def test_no_value_is_shown_as_python(value, text):
    assert shown(value) == text


def test_calls_that_end_alike_are_counted():
    calls = [Call(number, "GetInfo", number, 9, error="busy") for number in range(3)]

    assert without_repeats(expected("ok", calls)) == "Expected ok.\nSeen:\n  00:00:00.000 GetInfo(): busy [3 times]"


def test_a_struct_is_shown_as_json():
    assert expected("more", ClaimResult("u", "n", "ns")).startswith('Expected more.\nSeen: {"uid": "u", "name": "n"')


@pytest.mark.parametrize(
    ("text", "once"),
    [
        ("busy\nother\n  busy", "busy [2 times]\nother"),
        (
            "E0102 10:00:01.5 7 a.go:1] busy\nE0102 10:00:02.5 7 a.go:1] busy",
            "E0102 10:00:01.5 7 a.go:1] busy [2 times]",
        ),
        ("10:00:01 busy\n10:00:02 ok\n10:00:03 busy", None),
        ("a {\n}\n\nb {\n}\n", None),
    ],
)
def test_a_line_is_shown_once(text, once):
    assert without_repeats(text) == (once or text)


def test_text_cannot_reorder_the_line_that_it_is_in():
    assert printable("a\u202edessap\u2066") == "a\\u202edessap\\u2066"
