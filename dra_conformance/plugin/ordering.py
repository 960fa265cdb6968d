"""Leaves out the checks that were not asked for, such as slow and chaos ones, and starts long checks first."""

import random
from itertools import chain
from pathlib import Path

import pytest

from dra_conformance.catalogue.checks import CHAOS, Check, declared_on
from dra_conformance.plugin.outcomes import PART, check_of
from dra_conformance.plugin.worker_config import WORKER_CONFIG

_HEAD_START = 12


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """A sweep's cases are the same however they are dealt out, so it has as many parts as can run at once."""
    if "dra_part" not in metafunc.fixturenames or not (declared := declared_on(metafunc.function)):
        return
    run, workers = (
        metafunc.config.stash[WORKER_CONFIG],
        getattr(metafunc.config, "workerinput", {}).get("workercount", 1),
    )
    if (parts := min(declared.parts, workers) if run.spare_clusters and run.case is None else 1) > 1:
        ids = [f"{PART}{index + 1}" for index in range(parts)]
        metafunc.parametrize("dra_part", [(index, parts) for index in range(parts)], ids=ids)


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
        if (declared.slow and not run.slow and _name(item) not in named)
        or (declared.feature and _is_off_topic(declared, features) and _name(item) not in named)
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
        weight = {item: one.takes / one.parts + _HEAD_START * (one.id in rested_on) for item, one in checks.items()}
        items[:] = spread(sorted(items, key=lambda item: (not checks[item].slow_to_fail, -weight[item])), workers)


def _name(item: pytest.Item) -> str:
    return item.name.partition(f"[{PART}")[0]


def _is_off_topic(declared: Check, features: set[str]) -> bool:
    return bool(features) and features.isdisjoint([declared.feature, *declared.exercises])


def spread(longest_first: list[pytest.Item], workers: int) -> list[pytest.Item]:
    """xdist deals each worker two tests in a row to begin with. Give each a long one and a short one."""
    if len(longest_first) < 2 * workers:
        return longest_first
    pairs = zip(longest_first[:workers], longest_first[-workers:], strict=True)
    return [*chain.from_iterable(pairs), *longest_first[workers:-workers]]
