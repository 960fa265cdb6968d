"""The race reports and the coverage of a driver that was built with Go's -race or -cover."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from dra_conformance.cluster.node import Node
from dra_conformance.driver.launch.race_reports import race_cut_short, race_in
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.errors import HarnessError
from dra_conformance.verdict.observation import Race
from dra_conformance.waiting.deadlines import Deadline
from node_agent import protocol
from node_agent.protocol.go import CoveredFunction


class _Kept(msgspec.Struct):
    """In a file, since a check may have several subjects, and a reboot ends the agent."""

    races: list[Race] = []
    functions: list[CoveredFunction] = []
    # The ids of the reports that were read.
    reports: set[str] = set()


class GoPrograms:
    def __init__(self, client: NodeClient, plugin_pid: Callable[[], int], is_previous: Callable[[], bool]) -> None:
        self._client, self._plugin_pid, self._is_previous = client, plugin_pid, is_previous
        self._file = Path(client.cluster.handle.folder, f"driver-{client.run_id}.go")

    def watch(self) -> dict[int, str]:
        """For each new process. Returns those of the node that have had the race detector, with their names."""
        return self._watch_on(self._client.node)

    def with_race_detector(self) -> list[str]:
        """The names of the driver's programs that have had it."""
        return sorted({name for node in self._nodes() for name in self._watch_on(node).values()})

    def plugin_has_race_detector(self) -> bool:
        return self._plugin_pid() in self.watch()

    def keep(self) -> None:
        """Before the node reboots, or another version runs. What the previous version did is dropped."""
        kept, is_previous = self._kept(), self._is_previous()
        for node in self._nodes():
            # A node that has died is the check's error already.
            with suppress(HarnessError):
                self._watch_on(node)
                take = protocol.TakeGoReading(leave_out_new_code=is_previous)
                readings = [first := node.agent.call(take)]
                infos = first.build_infos
                if any(one.id not in kept.reports and not race_in(one.text, infos) for one in first.reports):
                    # It may be in the middle of writing that report.
                    time.sleep(Deadline.SETTLE.seconds)
                    readings.append(node.agent.call(take))
                kept.functions += [function for reading in readings for function in reading.functions]
                texts = {one.id: one.text for reading in readings for one in reading.reports}
                new = [text for report_id, text in texts.items() if report_id not in kept.reports and not is_previous]
                kept.races += [race_in(text, infos) or race_cut_short(text, infos) for text in new]
                kept.reports.update(texts)
        self._save(kept)

    def take(self) -> tuple[list[Race], list[CoveredFunction]]:
        """Since the check before ended."""
        self.keep()
        kept = self._kept()
        self._save(_Kept(reports=kept.reports))
        return kept.races, kept.functions

    def _nodes(self) -> list[Node]:
        """A controller may run on any."""
        return list(self._client.cluster.nodes) if self._client.cluster.dedicated else [self._client.node]

    def _watch_on(self, node: Node) -> dict[int, str]:
        like_pid = None if self._client.cluster.dedicated else self._plugin_pid()
        return node.agent.call(protocol.WatchGoPrograms(self._client.run_id, like_pid))

    def _kept(self) -> _Kept:
        return msgspec.json.decode(self._file.read_bytes(), type=_Kept) if self._file.exists() else _Kept()

    def _save(self, kept: _Kept) -> None:
        if kept == _Kept():
            self._file.unlink(missing_ok=True)
        else:
            self._file.write_bytes(msgspec.json.encode(kept))
