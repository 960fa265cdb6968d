"""The table's options in their `--dra-*` spelling, and the driver that they name."""

import os
from typing import TYPE_CHECKING, Any

import pytest

from dra_conformance.catalogue import checks
from dra_conformance.options.rows import rows
from dra_conformance.options.table import RunOptions

if TYPE_CHECKING:
    from dra_conformance.driver.profile.model import LoadedProfile

_ROWS = {f"dra_{row.field}": row for row in rows(RunOptions) if row.option.in_pytest}


def add_to(parser: pytest.Parser) -> None:
    group = parser.getgroup("dra-conformance")
    for destination, row in _ROWS.items():
        option = row.option
        default = (option.variable and os.environ.get(option.variable)) or None
        with_value = {"action": "append" if row.repeats else "store", "type": row.kind, "metavar": option.metavar}
        settings: dict[str, Any] = {"action": "store_true"} if row.kind is bool else with_value
        group.addoption(f"--dra-{row.name}", dest=destination, default=default, help=option.help, **settings)


def read_from(config: pytest.Config) -> RunOptions:
    return RunOptions.from_parsed({row.field: config.getoption(destination) for destination, row in _ROWS.items()})


def refuse_unknown_names(options: RunOptions) -> None:
    for name in options.features:
        checks.of_feature(name)
    if options.steps is not None:
        from dra_conformance.explore.generators import chaos

        chaos.read(options.steps, options.seed)


def driver_of(options: RunOptions) -> "LoadedProfile | None":
    """The driver under test. Without one, the conformance suite tests the fake driver."""
    if options.profile is None and options.driver_name is None:
        return None
    from dra_conformance.driver.profile import reading

    if options.profile:
        return reading.load(options.profile)
    name = options.driver_name or ""
    return reading.of_installed_driver(name, options.device_class or name.lower())
