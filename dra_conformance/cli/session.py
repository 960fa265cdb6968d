"""Drives one pytest session for `run`."""

import os
from contextlib import closing
from typing import TYPE_CHECKING

import pytest
from rich.console import Console

from dra_conformance.catalogue import checks
from dra_conformance.catalogue.checks import Check
from dra_conformance.cli.progress import Progress
from dra_conformance.cluster import concurrency
from dra_conformance.errors import INTERRUPTED, HarnessError, UsageError
from dra_conformance.kube.api import load_client
from dra_conformance.options.table import RunOptions
from dra_conformance.plugin import own_checks
from dra_conformance.plugin.controller import RunController
from dra_conformance.plugin.selection import explores
from dra_conformance.report import terminal
from dra_conformance.report.output import PAGE_FILE, REPORT_FILE, OutputFolder

if TYPE_CHECKING:
    from dra_conformance.driver.profile.model import LoadedProfile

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


def run_checks(
    selection: list[str],
    selected: list[Check],
    own: own_checks.Found,
    driver: "LoadedProfile | None",
    rerun: str,
    pytest_arguments: list[str],
    options: RunOptions,
) -> int:
    """`selected` was made of `own`, and of the suites and ids in `selection`."""
    console = Console(highlight=False, soft_wrap=True)
    if explores(selected) or options.shuffle:
        console.print(f"Seed: {options.seed}")
    # With arguments, pytest may itself write to the terminal.
    progress = Progress(console, {check.id: check.takes for check in selected}, live=not pytest_arguments)
    with closing(RunController(options, driver, rerun, selected)) as controller, closing(progress):
        controller.selection = (*selection, *own.named)
        controller.asked_for_all = set(checks.select([checks.CONFORMANCE])) <= set(selected)
        controller.on_result = lambda result: progress.add(result, controller.collected)
        controller.on_discovery = lambda found: progress.console.print(terminal.discovery(found), soft_wrap=True)
        controller.open()
        try:
            pool = controller.lease_server.pool()
            if not pytest_arguments:
                load_client()
                # A driver's checks need whole clusters, which the other checks can then use in between.
                if options.spare_clusters and not _has_driver(selected):
                    pool.share_control_plane([check.needs for check in selected])
                first = max(selected, key=lambda check: check.takes)
                has_driver = first.suite == checks.CONFORMANCE or (driver and not own_checks.is_shipped(first))
                needs = first.needs.for_driver(stock=options.stock) if has_driver else first.needs
                controller.lease_server.warm_up(needs)
            status = _run_pytest(controller, selected, own, options.workers, pytest_arguments)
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


def _has_driver(selected: list[Check]) -> bool:
    return any(check.suite in (checks.CONFORMANCE, checks.CHAOS) for check in selected)


def _run_pytest(
    controller: RunController, selected: list[Check], own: own_checks.Found, workers: int | None, extra: list[str]
) -> pytest.ExitCode:
    is_quick = all(check.quick for check in selected)
    default = concurrency.workers_of_quick_run if is_quick else concurrency.workers
    default = default if _has_driver(selected) else concurrency.workers_without_driver
    wanted = default(concurrency.usable()) if workers is None else workers
    workers = 0 if "--pdb" in extra else min(wanted, sum(check.parts for check in selected))
    arguments = [*own_checks.common_arguments(), *own.arguments, *(f"-p{plugin}" for plugin in _PLUGINS)]
    arguments += [f"--numprocesses={workers}", "--maxschedchunk=1", "--max-worker-restart=0"] if workers > 1 else []
    # Each assertion that ships has a message, and every worker would spend half of its start on rewriting them.
    arguments += [] if extra or own.checks else ["--assert=plain"]
    arguments += [*(check.location for check in selected), *extra]
    try:
        return pytest.ExitCode(pytest.main(arguments, [controller, _QuietPytest()]))
    except TypeError as error:
        # Python 3.11 can be interrupted at an instruction that has no line, and pytest fails to report that.
        if isinstance(error.__context__, KeyboardInterrupt):
            raise KeyboardInterrupt from None
        raise
