"""The one owner of a run: it starts and ends the clusters, and it alone computes the verdict."""

from __future__ import annotations

import dataclasses
import json
import pickle
import secrets
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import pytest

from dra_conformance import redaction, scratch
from dra_conformance.catalogue import checks
from dra_conformance.catalogue.needs import Needs
from dra_conformance.cluster.handle import Handle
from dra_conformance.errors import ExitCode, HarnessError, UsageError
from dra_conformance.options.table import RunOptions
from dra_conformance.plugin.lease_server import LeaseServer
from dra_conformance.plugin.options import refuse_unknown_names
from dra_conformance.plugin.outcomes import OBSERVATION, PART, uses_cluster
from dra_conformance.plugin.redacted_reports import redact_report
from dra_conformance.plugin.worker_config import WorkerConfig
from dra_conformance.verdict.control import explained
from dra_conformance.verdict.observation import Observation, Race

if TYPE_CHECKING:
    from dra_conformance.driver.profile.model import LoadedProfile
    from dra_conformance.plugin.results import Results
    from dra_conformance.verdict.model import CheckResult, Discovery, Report

_UNFINISHED = "The run has not finished: it is still going, or it was killed."


class RunController:
    def __init__(
        self, options: RunOptions, driver: LoadedProfile | None, rerun: str = "", selected: Sequence[checks.Check] = ()
    ) -> None:
        """`rerun`, followed by one of `selected`, runs that check again. Plain pytest has neither."""
        refuse_unknown_names(options)
        self._driver, self._rerun, self._selected = driver, rerun, selected
        self._options = dataclasses.replace(options, expect_closed=checks.gap_names(options.expect_closed))
        self._began = time.time()
        self._run_id = secrets.token_hex(4)
        self._failed_tests: set[str] = set()
        self._check_tests: set[str] = set()
        self._crashed_tests: set[str] = set()
        self._session: pytest.Session | None = None
        self._scratch: Path | None = None
        self._sharing = ExitStack()
        self.problem: str | None = None
        self.was_interrupted = False
        # pytest found a mistake in its own arguments.
        self.was_misused = False
        self.report: Report | None = None
        self.collected = 0
        self.on_result: Callable[[CheckResult], None] = lambda _: None
        self.on_discovery: Callable[[Discovery], None] = lambda _: None
        # Otherwise `run` has chosen the checks, and prints the summary.
        self._is_plain_pytest = not rerun
        # The whole conformance suite was asked for, whatever pytest then deselected.
        self.asked_for_all = False
        # The suites and ids that `run` was given.
        self.selection: tuple[str, ...] = ()

    @cached_property
    def _results(self) -> Results:
        from dra_conformance.plugin.results import Results

        return Results(self._options, self._driver, self._rerun, self._selected, self._began)

    def open(self) -> None:
        if self._driver:
            from dra_conformance.driver.profile import secret_values

            secret_values.register(self._driver)
        if self._options.out and self._results.saver:
            self._results.saver.begin(self._results.report(None, _UNFINISHED))
        self._scratch = self._sharing.enter_context(scratch.folder())
        self.lease_server = LeaseServer(self._options, self._run_id, self._scratch / "leases.sock")
        self.worker_config = WorkerConfig(
            options=self._options,
            is_plain_pytest=self._is_plain_pytest,
            socket=str(self._scratch / "leases.sock"),
            run_id=self._run_id,
            discovery_file=str(self._scratch / "discovery.json"),
            coverage_folder=str(self._scratch / "coverage"),
            secrets_file=str(self._scratch / "secrets"),
            driver=self._driver.model_dump_json() if self._driver else None,
            selection=self.selection,
            allure_folder=str(self._scratch / "allure") if self._options.out else None,
        )
        self._sharing.enter_context(redaction.shared_through(self._scratch / "secrets"))

    def close(self) -> None:
        if self._scratch:
            try:
                self.lease_server.close(self._remove_driver)
            finally:
                self._sharing.close()
                self._scratch = None

    def finish(self) -> Report:
        from dra_conformance.plugin import go_results

        self._results.code_coverage = go_results.coverage_in(self.worker_config.coverage_folder)
        problem = str(self.lease_server.fatal) if self.lease_server.fatal else self.problem
        report = self.report = self._results.report(self.lease_server.first_handle, redaction.redact_all(problem))
        if (saver := self._results.saver) and self.worker_config.allure_folder:
            was_misused = self.was_misused or isinstance(self.lease_server.fatal, UsageError)
            saver.finish(report, Path(self.worker_config.allure_folder), was_misused=was_misused)
        return report

    @property
    def unsaved(self) -> HarnessError | None:
        """Why results are missing from their folder."""
        return self._results.saver.trouble if self._results.saver else None

    def exit_code(self, report: Report) -> ExitCode:
        from dra_conformance.verdict import rule

        if error := self.lease_server.fatal or self.unsaved:
            return error.exit_code
        is_selection = bool(report.deselected) and not self.asked_for_all
        return rule.judge(report, allow_partial=self._options.allow_partial, is_selection=is_selection).exit_code

    def interrupt(self) -> None:
        self.problem, self.was_interrupted = "The run was interrupted.", True

    def _take_discovery(self) -> None:
        file = Path(self.worker_config.discovery_file)
        if self._scratch and file.exists() and self._results.discovery is None:
            outcome = json.loads(file.read_bytes())
            self._results.identity = outcome["identity"]
            self._results.races_in_discovery = msgspec.convert(redaction.redact_all(outcome["races"]), tuple[Race, ...])
            self.on_discovery(self._results.set_discovery(redaction.redact_all(outcome["words"])))

    def _remove_driver(self, handle: Handle) -> None:
        """From a cluster that outlives the run."""
        from dra_conformance.cluster import backends
        from dra_conformance.driver.launch.installation import Installation
        from dra_conformance.driver.launch.marker import Marker
        from dra_conformance.driver.node_client import NodeClient

        if Marker(handle, self._run_id).read():
            with closing(backends.attach(handle, Needs())) as cluster:
                Installation(NodeClient(cluster, self.worker_config.profile(), self._run_id)).remove()

    # pytest hooks

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["dra_config"] = pickle.dumps(self.worker_config)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self.collected = len({test.partition(f"[{PART}")[0] for test in ids})

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        self.collected = self.collected or len(session.items)
        if any(map(uses_cluster, session.items)) and not (session.config.option.collectonly or session.testsfailed):
            # Before pytest captures output, so that downloads show their progress.
            try:
                self.lease_server.pool()
            except HarnessError as error:
                pytest.exit(redaction.redact(str(error)), error.exit_code)
        return (yield)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.problem = f"pytest could not collect {report.nodeid}:\n{report.longreprtext}"

    def pytest_internalerror(self, excrepr: object) -> None:
        self.problem = f"pytest broke:\n{excrepr}"

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        # pytest stops after -x, too, by raising a subclass.
        if excinfo.type is KeyboardInterrupt:
            self.interrupt()

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str) -> None:
        self.problem = f"A pytest worker died while it ran {crashitem}."
        self._crashed_tests.add(crashitem)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        redact_report(report)
        if report.failed:
            self._failed_tests.add(report.nodeid)
        self._take_discovery()
        if carried := getattr(report, OBSERVATION, None):
            self._check_tests.add(report.nodeid)
            if mistake := carried["usage_error"]:
                self.lease_server.refuse_run(mistake)
            observation = msgspec.convert(carried["observation"], Observation)
            # What a check that was already running has found still stands.
            if not (self.lease_server.fatal and explained(observation.ending).error):
                results = self._results.add(observation)
                if results and (saver := self._results.saver):
                    saver.save_so_far(lambda: self._results.report(self.lease_server.first_handle, _UNFINISHED))
                for result in results:
                    self.on_result(result)
                self.lease_server.failed = self._results.blocking
        if self.lease_server.fatal and self._session:
            self._stop(self._session, redaction.redact(str(self.lease_server.fatal)))

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        allure_folder = getattr(session.config.option, "allure_report_dir", None)
        if allure_folder and (self._check_tests or self._driver):
            from dra_conformance.report import allure_results

            allure_results.redact_in_place(Path(allure_folder), since=self._began)
        if not self._is_plain_pytest or not (self._check_tests or self.lease_server.fatal or self._options.out):
            return
        self.was_misused = session.exitstatus in (pytest.ExitCode.USAGE_ERROR, pytest.ExitCode.NO_TESTS_COLLECTED)
        self.was_misused |= session.config.option.collectonly
        code = self.exit_code(self.finish())
        ordinary_end = session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
        if self.lease_server.fatal or (ordinary_end and self._failed_tests <= self._check_tests | self._crashed_tests):
            session.exitstatus = int(code)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._is_plain_pytest and self.report:
            from dra_conformance.report import terminal

            terminalreporter.section("dra-conformance")
            terminalreporter.write_line(terminal.summary(self.report, details=self._options.details).plain)
            if self.unsaved:
                terminalreporter.write_line(f"Error: {self.unsaved}")

    @staticmethod
    def _stop(session: pytest.Session, why: str) -> None:
        session.shouldstop = why
        if distributor := session.config.pluginmanager.get_plugin("dsession"):
            distributor.shouldstop = why
