"""Leaves out the checks that were not asked for, such as slow and chaos ones, and starts long checks first."""

import random
from itertools import chain
from pathlib import Path

import pytest

from dra_conformance.checks import CHAOS
from dra_conformance.plugin.outcomes import check_of
from dra_conformance.plugin.worker_config import WORKER_CONFIG

_HEAD_START = 12
# It fails only after minutes, since a sound driver may take that long. Begun first, it ends with the sweeps.
_SLOW_TO_FAIL = "INV-009"


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    checks = {item: declared for item in items if (declared := check_of(item))}
    if not checks:
        return
    run = config.stash[WORKER_CONFIG]
    named = {argument.rpartition("::")[2] for argument in config.args}
    wants_chaos = any(CHAOS in Path(argument.partition("::")[0]).parts[-2:] for argument in config.args)
    features = {name.lower() for name in config.option.dra_feature}
    left_out = [
        item
        for item, declared in checks.items()
        if (declared.slow and not run.slow and item.name not in named)
        or (features and declared.feature and declared.feature not in features and item.name not in named)
        or ("dra_chaos" in getattr(item, "fixturenames", ()) and not wants_chaos)
    ]
    if left_out:
        config.hook.pytest_deselected(items=left_out)
        items[:] = [item for item in items if item not in left_out]
    workers = getattr(config, "workerinput", {}).get("workercount", 1)
    if run.shuffle:
        random.Random(run.seed).shuffle(items)
    elif workers > 1 and all(item in checks for item in items):
        # Checks that others rest on come soon, so that a failure there spares the others their waits.
        rested_on = {name for declared in checks.values() for name in declared.after}
        weight = {item: declared.takes + _HEAD_START * (declared.id in rested_on) for item, declared in checks.items()}
        items[:] = spread(sorted(items, key=lambda item: (checks[item].id != _SLOW_TO_FAIL, -weight[item])), workers)


def spread(longest_first: list[pytest.Item], workers: int) -> list[pytest.Item]:
    """xdist deals each worker two tests in a row to begin with. Give each a long one and a short one."""
    if len(longest_first) < 2 * workers:
        return longest_first
    pairs = zip(longest_first[:workers], longest_first[-workers:], strict=True)
    return [*chain.from_iterable(pairs), *longest_first[workers:-workers]]
