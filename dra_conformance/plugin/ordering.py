"""Leaves out the checks that were not asked for, such as slow and chaos ones, and starts long checks first."""

import random
from itertools import chain
from pathlib import Path

import pytest

from dra_conformance.catalogue.checks import CHAOS, Check, declared_on
from dra_conformance.errors import UsageError
from dra_conformance.plugin import selection
from dra_conformance.plugin.outcomes import PART, check_of
from dra_conformance.plugin.worker_config import WORKER_CONFIG

_HEAD_START = 12


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """A sweep's cases are the same however they are dealt out, so it has as many parts as can run at once."""
    if "dra_part" not in metafunc.fixturenames or not (declared := declared_on(metafunc.function)):
        return
    options = metafunc.config.stash[WORKER_CONFIG].options
    can_be_dealt = options.spare_clusters and options.case is None
    if can_be_dealt and (parts := min(declared.parts, _workers(metafunc.config))) > 1:
        ids = [f"{PART}{index + 1}" for index in range(parts)]
        metafunc.parametrize("dra_part", [(index, parts) for index in range(parts)], ids=ids)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    checks = {item: declared for item in items if (declared := check_of(item))}
    if not checks:
        return
    run = config.stash[WORKER_CONFIG]
    wanted = _asked_for(checks, config)
    if wanted and run.is_plain_pytest:
        try:
            share = selection.share_of(list({one.id: one for one in wanted.values()}.values()), run.options)
        except UsageError as mistake:
            run.refuse_run(mistake)
            share = []
        ids = {one.id for one in share}
        wanted = {item: one for item, one in wanted.items() if one.id in ids}
    if left_out := [item for item in checks if item not in wanted]:
        config.hook.pytest_deselected(items=left_out)
        items[:] = [item for item in items if item not in left_out]
    workers = _workers(config)
    if run.options.shuffle:
        random.Random(run.options.seed).shuffle(items)
    elif workers > 1 and all(item in checks for item in items):
        # Checks that others rest on come soon, so that a failure there spares the others their waits.
        rested_on = {name for declared in checks.values() for name in declared.after}
        weight = {item: one.takes / one.parts + _HEAD_START * (one.id in rested_on) for item, one in checks.items()}
        items[:] = spread(sorted(items, key=lambda item: (not checks[item].slow_to_fail, -weight[item])), workers)


def _asked_for(checks: dict[pytest.Item, Check], config: pytest.Config) -> dict[pytest.Item, Check]:
    run = config.stash[WORKER_CONFIG]
    named = {argument.partition("[")[0].rpartition("::")[2] for argument in config.args}
    wants_chaos = any(CHAOS in Path(argument.partition("::")[0]).parts[-2:] for argument in config.args)
    return {
        item: declared
        for item, declared in checks.items()
        if item.name.partition("[")[0] in named or selection.runs_unnamed(declared, run.options)
        if wants_chaos or not run.is_plain_pytest or "dra_chaos" not in getattr(item, "fixturenames", ())
    }


def _workers(config: pytest.Config) -> int:
    return int(getattr(config, "workerinput", {}).get("workercount", 1))


def spread(longest_first: list[pytest.Item], workers: int) -> list[pytest.Item]:
    """xdist deals each worker two tests in a row to begin with. Give each a long one and a short one."""
    if len(longest_first) < 2 * workers:
        return longest_first
    pairs = zip(longest_first[:workers], longest_first[-workers:], strict=True)
    return [*chain.from_iterable(pairs), *longest_first[workers:-workers]]
