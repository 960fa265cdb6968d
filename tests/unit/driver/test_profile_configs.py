"""Expectations in a profile's `configs`."""

import pytest

from dra_conformance.driver.profile import reading
from dra_conformance.driver.profile.configs import with_a_key_left_out
from dra_conformance.errors import UsageError


@pytest.fixture
def configs(tmp_path):
    def load(text):
        (file := tmp_path / "p.yaml").write_text(f"driver: a.b\ndeviceClass: a.b\nconfigs:\n{text}")
        return reading.load(file).profile.configs

    return load


def test_an_expectations_parameters_are_valid_and_count_once(configs):
    found = configs("""
  valid: [{a: 0}, {parameters: {}, inContainer: x}]
  expectations:
    - {parameters: {a: 0}, inContainer: true}
    - {parameters: {a: false, b: null}, onNode: 1, inContainer: }
    - {parameters: {a: false}, onNode: x}
""")

    assert list(found.all_valid()) == [
        *("configs.valid[0]", "configs.valid[1]"),
        *("configs.expectations[1]", "configs.expectations[2]"),
    ]
    assert found.all_valid()["configs.expectations[1]"] == {"a": False, "b": None}
    assert (found.expectations[0].in_container, found.expectations[1].on_node) == ("true", "1")


@pytest.mark.parametrize(
    ("entry", "says"),
    [
        ("{parameters: {a: 1}}", "give inContainer, onNode or both"),
        ("{onNode: x}", "parameters: this field is required"),
        ("{parameters: {}, onnode: x}", "Did you mean onNode"),
    ],
)
def test_a_mistake_in_an_expectation_is_named(configs, entry, says):
    with pytest.raises(UsageError, match=says):
        configs(f"  expectations: [{entry}]")


def test_each_key_is_left_out_once_at_any_depth():
    assert list(with_a_key_left_out({"a": {"b": 1}, "c": [{"d": 2}, {"e": 3}]})) == [
        {"c": [{"d": 2}, {"e": 3}]},
        {"a": {}, "c": [{"d": 2}, {"e": 3}]},
        {"a": {"b": 1}},
        {"a": {"b": 1}, "c": [{}, {"e": 3}]},
    ]
