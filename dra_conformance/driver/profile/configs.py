"""The profile's `configs`: opaque parameters to try, and what some of them should do."""

import json
from collections.abc import Iterator
from typing import Self

from pydantic import Field, model_validator

from dra_conformance.driver.profile.parts import Part, Raw, Words


class Expectation(Part):
    parameters: Raw = Field(description="Opaque parameters. They count as valid, and need not be listed there too.")
    in_container: Words | None = Field(
        default=None, description="A shell script that must succeed in a container whose claim has them."
    )
    on_node: Words | None = Field(
        default=None, description="A shell script that must then succeed on the node, for each $DEVICE of the claim."
    )

    @model_validator(mode="after")
    def _has_script(self) -> Self:
        if not (self.in_container or self.on_node):
            raise ValueError("give inContainer, onNode or both")
        return self


class Configs(Part):
    valid: list[Raw] = Field(default=[], description="Opaque parameters that the driver must accept.")
    invalid: list[Raw] = Field(default=[], description="Opaque parameters that it should refuse.")
    expectations: list[Expectation] = Field(default=[], description="Valid parameters, with a test of their effect.")

    def all_valid(self) -> dict[str, Raw]:
        """Each once, by its place in the profile."""
        places = {f"configs.valid[{index}]": one for index, one in enumerate(self.valid)}
        places |= {expectation_name(index): one.parameters for index, one in enumerate(self.expectations)}
        found: dict[str, Raw] = {}
        seen = set()
        for place, parameters in places.items():
            if (text := canonical(parameters)) not in seen:
                seen.add(text)
                found[place] = parameters
        return found


def expectation_name(index: int) -> str:
    return f"configs.expectations[{index}]"


def canonical(parameters: object) -> str:
    """For comparing, since to Python `false` equals 0."""
    return json.dumps(parameters, sort_keys=True)


def with_a_key_left_out(parameters: object) -> Iterator[object]:
    """Once for each key, at any depth."""
    if isinstance(parameters, dict):
        for key, value in parameters.items():
            yield {other: kept for other, kept in parameters.items() if other != key}
            yield from (parameters | {key: less} for less in with_a_key_left_out(value))
    elif isinstance(parameters, list) and parameters:
        yield from ([less, *parameters[1:]] for less in with_a_key_left_out(parameters[0]))
