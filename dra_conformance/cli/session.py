"""Drives one pytest session for `run`."""

import os
from collections.abc import Sequence
from contextlib import closing

import pytest
from rich.console import Console

from dra_conformance.catalogue import checks
from dra_conformance.catalogue.checks import Check
from dra_conformance.cli.progress import Progress
from dra_conformance.cluster import concurrency
from dra_conformance.errors import INTERRUPTED, HarnessError, UsageError
from dra_conformance.kube.api import load_client
from dra_conformance.paths import data_dir
from dra_conformance.plugin.controller import RunController
from dra_conformance.plugin.options import RunOptions
from dra_conformance.report import terminal
from dra_conformance.report.output import PAGE_FILE, REPORT_FILE, OutputFolder

_PLUGINS = ("xdist.plugin", "allure_pytest.plugin", "dra_conformance.plugin")


class _QuietPytest:
    """Keeps pytest's own progress and summary out of the way of ours."""

    @pytest.hookimpl(trylast=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        if config.option.verbose == 0 and not (config.option.usepdb or config.option.collectonly or config.option.help):
            for name in ("terminalreporter", "terminaldistreporter"):
                if plugin := config.pluginmanager.get_plugin(name):
                    config.pluginmanager.unregister(plugin)
            # Assertion messages are rendered through the terminal reporter's writer, so a silent one stands in.
            silent = pytest.TerminalReporter(config, open(os.devnull, "w"))  # noqa: SIM115
            config.pluginmanager.register(silent, "terminalreporter")


def selection_for(
    words: list[str], options: RunOptions, features: Sequence[str] = (), *, quick: bool = False
) -> list[Check]:
    if quick:
        if options.slow or features:
            raise UsageError(f"--quick does not go with {'--slow' if options.slow else '--feature'}.")
        others = [word for word in words if word.lower() != checks.CONFORMANCE]
        words = [*(check.id for check in checks.catalogue() if check.quick), *others]
    words = words or ([checks.CONFORMANCE] if options.driver else [])
    selected = checks.select(words, slow=options.slow, features=features)
    if not selected:
        raise UsageError(f"Only slow checks are about {', '.join(features)}. Add --slow.")
    index, shards = options.shard
    selected = selected[index - 1 :: shards]
    if not selected:
        raise UsageError(f"Shard {index} of {shards} has no checks.")
    _require_gap_checks(options.expect_closed, selected)
    if options.steps and not _explores(selected):
        raise UsageError("--steps goes with the chaos suite.")
    if options.case is not None and not (len(selected) == 1 and selected[0].is_sweep):
        raise UsageError("--case goes with the id of one sweep, as in: run FILE-001 --case=CASE")
    return selected


def _explores(selected: list[Check]) -> bool:
    return any(check.suite == checks.CHAOS for check in selected)


def run_checks(selected: list[Check], workers: int | None, pytest_arguments: list[str], options: RunOptions) -> int:
    console = Console(highlight=False, soft_wrap=True)
    if _explores(selected) or options.shuffle:
        console.print(f"Seed: {options.seed}")
    # With arguments, pytest may itself write to the terminal.
    progress = Progress(console, {check.id: check.takes for check in selected}, live=not pytest_arguments)
    with closing(RunController(options)) as controller, closing(progress):
        controller.summarises = False
        controller.asked_for_all = set(checks.select([checks.CONFORMANCE])) <= set(selected)
        controller.on_result = lambda result: progress.add(result, controller.collected)
        controller.on_discovery = lambda found: progress.console.print(terminal.discovery(found), soft_wrap=True)
        controller.open()
        try:
            controller.lease_server.pool()
            if not pytest_arguments:
                load_client()
                first = max(selected, key=lambda check: check.takes)
                has_driver = first.suite == checks.CONFORMANCE
                needs = first.needs.for_driver(stock=options.cluster.stock) if has_driver else first.needs
                controller.lease_server.warm_up(needs)
            status = _run_pytest(controller, selected, workers, pytest_arguments)
        except HarnessError:
            status = pytest.ExitCode.INTERRUPTED
        except KeyboardInterrupt:
            status = pytest.ExitCode.INTERRUPTED
            controller.interrupt()
        unusable = {
            pytest.ExitCode.NO_TESTS_COLLECTED: "The pytest arguments leave no check to run.",
            pytest.ExitCode.USAGE_ERROR: "pytest does not accept the arguments after `--`.",
        }.get(status)
        controller.problem = controller.problem or unusable
        controller.was_misused = bool(unusable or {"--collect-only", "--co", "--help", "-h"} & set(pytest_arguments))
        report = controller.finish()
    if controller.lease_server.fatal:
        raise controller.lease_server.fatal
    if unusable:
        raise UsageError(unusable)
    console.print()
    console.print(terminal.summary(report, with_discovery=False, details=options.details))
    if controller.unsaved:
        raise controller.unsaved
    note = OutputFolder(options.out).badge_note(report) if options.out else ""
    console.print(f"Report: {options.out}/{PAGE_FILE}, and {REPORT_FILE} beside it{note}", markup=False)
    return INTERRUPTED if controller.was_interrupted else controller.exit_code(report)


def _require_gap_checks(expect_closed: tuple[str, ...], selected: list[Check]) -> None:
    for name in checks.gap_names(expect_closed):
        if not any(name in (check.id, check.wants) for check in selected):
            provers = [check.id for check in checks.catalogue() if name in (check.id, check.wants)]
            raise UsageError(f"--expect-closed {name} needs {' or '.join(provers)} among the checks that run.")


def _run_pytest(
    controller: RunController, selected: list[Check], workers: int | None, extra: list[str]
) -> pytest.ExitCode:
    is_quick = all(check.quick for check in selected)
    default = concurrency.workers_of_quick_run if is_quick else concurrency.workers
    wanted = default(concurrency.usable()) if workers is None else workers
    workers = 0 if "--pdb" in extra else min(wanted, sum(check.parts for check in selected))
    suites = data_dir("suites")
    arguments = [f"--config-file={suites / 'pytest.ini'}", f"--confcutdir={suites}", "--disable-plugin-autoload"]
    arguments += [f"-p{plugin}" for plugin in (*_PLUGINS, "no:cacheprovider")]
    arguments += [f"--numprocesses={workers}", "--maxschedchunk=1", "--max-worker-restart=0"] if workers > 1 else []
    # Each assertion that ships has a message, and every worker would spend half of its start on rewriting them.
    arguments += [] if extra else ["--assert=plain"]
    for variable in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS"):
        os.environ.pop(variable, None)
    status = pytest.main([*arguments, *(check.location for check in selected), *extra], [controller, _QuietPytest()])
    return pytest.ExitCode(status)
