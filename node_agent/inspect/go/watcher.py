"""Watches the driver's processes that were built with -race or -cover. Without one, it is idle."""

import logging
import shutil
import struct
import threading
import time
from contextlib import suppress
from pathlib import Path

from node_agent.inspect import processes
from node_agent.inspect.go import last_counts, programs
from node_agent.inspect.go.counter_files import CounterFiles
from node_agent.inspect.go.live_counters import LiveCounters
from node_agent.inspect.go.output import Output
from node_agent.inspect.go.programs import Program
from node_agent.inspect.go.tally import Tally
from node_agent.protocol.go import GoReading, RaceReport
from node_common.node_root import on_node

_LOOK_SECONDS = 0.05
# A developer may build Kubernetes with these flags too, and its control plane may run in pods.
_KUBERNETES = "k8s.io/kubernetes"
_log = logging.getLogger(__name__)


class GoWatcher:
    def __init__(self, sessions: set[int]) -> None:
        """`sessions` has those of the driver's programs that the agent starts."""
        self._sessions, self._lock = sessions, threading.Lock()
        self._watch: _Watch | None = None

    def watch(self, run_id: str, like_pid: int | None) -> dict[int, str]:
        with self._lock:
            if self._watch is None or self._watch.run_id != run_id:
                self._end()
                self._watch = _Watch(run_id, self._sessions)
            watch = self._watch
            if like_pid is not None:
                watch.only_module = programs.module_of(like_pid) or watch.only_module or ""
            watch.look()
            if watch.build_infos and not watch.goes_on:
                watch.goes_on = True
                threading.Thread(target=self._go_on, args=(watch,), daemon=True).start()
            return watch.with_race_detector.copy()

    def take(self, *, leave_out_new_code: bool) -> GoReading:
        with self._lock:
            return self._watch.take(leave_out_new_code) if self._watch else GoReading()

    def close(self) -> None:
        with self._lock:
            self._end()
        for folder in (last_counts.FOLDER, on_node(last_counts.FOLDER)):
            shutil.rmtree(folder, ignore_errors=True)

    def _end(self) -> None:
        if self._watch:
            self._watch.close()
        self._watch = None
        last_counts.forget_all()

    def _go_on(self, watch: "_Watch") -> None:
        while True:
            time.sleep(_LOOK_SECONDS)
            with self._lock:
                if self._watch is not watch:
                    return
                try:
                    watch.look()
                except Exception:
                    _log.exception("Cannot read the driver's Go processes")


class _Watch:
    """For one run. A kept cluster's agent meets several."""

    def __init__(self, run_id: str, sessions: set[int]) -> None:
        self.run_id, self._sessions, self._began = run_id, sessions, time.time()
        self.only_module: str | None = None
        self.goes_on = False
        self.build_infos: set[str] = set()
        self.with_race_detector: dict[int, str] = {}
        self._finder, self._tally = programs.ProgramFinder(), Tally()
        self._counters: dict[tuple[int, Program], LiveCounters] = {}
        # By device and inode.
        self._outputs: dict[tuple[int, int], Output] = {}
        self._folders: dict[tuple[int, int], CounterFiles] = {}
        # By process, its folder. A launched program's stays in use, under 0, since its next process may be too brief.
        self._folder_of: dict[int, tuple[int, int]] = {}

    def look(self) -> None:
        running = {(pid, program) for pid in processes.pids() if (program := self._finder.instrumented(pid))}
        for pid, program in running:
            # A process may end at any moment.
            with suppress(OSError, ValueError):
                self._follow(pid, program)
        for key in self._counters.keys() - running:
            self._count(key[1], self._counters.pop(key), has_ended=True)
            self._folder_of.pop(key[0], None)
            self._read_folders()

    def take(self, leave_out_new_code: bool) -> GoReading:
        self.look()
        for (_, program), counters in self._counters.items():
            self._count(program, counters, has_ended=False)
        self._read_folders()
        reports: list[RaceReport] = []
        for key, output in list(self._outputs.items()):
            is_over, (new, frames) = output.is_removed, output.read()
            reports += new
            self._tally.add_stack_trace(frames)
            if is_over:
                self._outputs.pop(key).close()
        if leave_out_new_code:
            self._tally.leave_out_new_packages()
        return GoReading(sorted(self.build_infos) if reports else [], reports, self._tally.take())

    def close(self) -> None:
        for files in (self._outputs, self._folders):
            for file in files.values():
                file.close()

    def _follow(self, pid: int, program: Program) -> None:
        is_wanted = program.module != _KUBERNETES if self.only_module is None else program.module == self.only_module
        if not (is_wanted and (home := programs.launched_or_in_pod(pid, self._sessions))):
            return
        self.build_infos.add(program.executable.build_info)
        for path in programs.outputs_of(pid, pod=home[0], session=home[1]):
            if (key := _identity(path)) not in self._outputs:
                self._outputs[key] = Output(path)
        if program.has_race_detector and pid not in self.with_race_detector:
            self.with_race_detector[pid] = programs.file_of(pid).resolve().name
        if program.has_counters:
            if (pid, program) not in self._counters:
                self._counters[pid, program] = LiveCounters(
                    pid, program.executable, programs.file_of(pid).resolve().name
                )
            self._counters[pid, program].read()
            if folder := programs.coverage_folder_of(pid):
                if (key := _identity(folder)) not in self._folders:
                    self._folders[key] = CounterFiles(folder, self._began)
                self._folder_of[pid if home[0] else 0] = key

    def _read_folders(self) -> None:
        for key, folder in list(self._folders.items()):
            with suppress(OSError):
                for packages, counted in folder.new():
                    self._tally.add(packages, counted)
            if key not in self._folder_of.values():
                self._folders.pop(key).close()

    def _count(self, program: Program, counters: LiveCounters, *, has_ended: bool) -> None:
        # A later Go may lay its data out in another way. The run then has no coverage, and goes on.
        with suppress(ValueError, IndexError, struct.error):
            packages = counters.packages()
            self._tally.add(packages, counters.counted(has_ended=has_ended))
            self._tally.learn_paths(program.executable, packages)


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
