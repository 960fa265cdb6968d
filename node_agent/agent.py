"""The node's agent: which part answers each request, and what happens as it starts, ends, or hears nothing."""

import logging
import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from node_agent import protocol as p
from node_agent.faults.api_faults import ApiFaults
from node_agent.faults.api_proxy import ApiProxy
from node_agent.faults.damage import UNDO_FOLDER, Damage
from node_agent.faults.pods import kill_pod
from node_agent.faults.returning_links import ReturningLinks
from node_agent.faults.silence import Silence
from node_agent.faults.tracing import Tracing
from node_agent.faults.undo_log import UndoLog
from node_agent.inspect import build_info, mounted_files, node_files, node_state, processes, registry, usage
from node_agent.inspect.go.watcher import GoWatcher
from node_agent.processes.commands import Commands
from node_agent.processes.fakes import Fakes
from node_agent.processes.programs import Programs, folder_of
from node_agent.processes.stand_ins import StandIns
from node_agent.processes.supervisor import ProcessSupervisor, log_tail
from node_agent.protocol.rpc import Methods
from node_common.calls import read_calls
from node_common.home import HOMES, Home
from node_common.node_root import on_node

# The tap and dra_client bring gRPC with them, so they load on first use.
if TYPE_CHECKING:
    from node_agent.faults.tap import TapServer

_WATCH_SECONDS = 0.25
_log = logging.getLogger(__name__)


class Agent:
    def __init__(self) -> None:
        self._supervisor = ProcessSupervisor()
        self._fakes, self._programs = Fakes(self._supervisor), Programs(self._supervisor)
        self._commands = Commands(self._supervisor)
        self._stand_ins = StandIns(self._programs, self._commands.run)
        self._go_watcher = GoWatcher(self._programs.sessions)
        # By way of the node's root, since a hard link cannot cross from one mount to another.
        self._undo_log = UndoLog(on_node(UNDO_FOLDER), self._commands.run)
        self._damage = Damage(self._undo_log, self._commands)
        self._registry, self._silence = registry.Registry(), Silence()
        self._tracing = Tracing(self._supervisor, self._undo_log)
        self._saved: defaultdict[str, node_files.SavedFiles] = defaultdict(node_files.SavedFiles)
        self._returning_links = ReturningLinks()
        self._api_faults = ApiFaults()
        self._api_proxy: ApiProxy | None = None
        self._tap: TapServer | None = None
        self._tap_lock = threading.RLock()
        self._ending = threading.Event()

    def start(self) -> None:
        """First repairs what an earlier agent left."""
        registry.remove_dead_taps()
        self._undo_log.undo_all()
        threading.Thread(target=self._watch_for_silence, daemon=True).start()

    def close(self) -> None:
        """Leaves nothing on the node, but for the undo log if an entry cannot be replayed."""
        self._ending.set()
        self._commands.kill_all()
        self._repair()
        self._tracing.close()
        self._stand_ins.remove_all()
        self._programs.remove_all()
        self._go_watcher.close()
        self._close_api_proxy()
        self._fakes.remove_all()
        with suppress(OSError):
            HOMES.rmdir()

    def methods(self) -> Methods:
        fakes, programs, damage, undo_log = self._fakes, self._programs, self._damage, self._undo_log
        handlers = [
            p.Clock.handled_by(lambda _: time.time()),
            p.Cores.handled_by(lambda _: sorted(os.sched_getaffinity(0))),
            p.HasCpuset.handled_by(lambda _: node_state.has_cpuset()),
            p.GetUptime.handled_by(lambda _: node_state.uptime()),
            p.RunCommand.handled_by(self._commands.run),
            p.KubeletCheckpoint.handled_by(lambda _: node_files.kubelet_checkpoint()),
            p.PodResources.handled_by(_pod_resources),
            p.CdiSpecs.handled_by(lambda _: node_files.cdi_specs()),
            p.MountedFiles.handled_by(lambda r: mounted_files.contents(r.sources)),
            p.GetNodeState.handled_by(node_state.snapshot),
            p.FilesContaining.handled_by(lambda r: node_files.files_containing(r.paths, r.text)),
            p.SaveFiles.handled_by(lambda r: self._saved[r.name].save(r.paths)),
            p.RestoreSavedFiles.handled_by(lambda r: self._saved[r.name].restore()),
            p.Digest.handled_by(lambda r: node_files.digest(r.path)),
            p.Busybox.handled_by(lambda _: Path("/usr/bin/busybox").read_bytes()),
            p.Upload.handled_by(node_files.upload),
            p.RemoveDeadRegistrations.handled_by(lambda _: registry.remove_dead_registrations()),
            p.WriteScript.handled_by(lambda r: fakes.write_script(r.script)),
            p.StartFake.handled_by(lambda r: fakes.start(r.name)),
            p.StopFake.handled_by(lambda r: fakes.stop(r.name, kill=r.kill)),
            p.FakeIsRunning.handled_by(lambda r: fakes.is_running(r.name)),
            p.FakeCalls.handled_by(lambda r: read_calls(Home(r.name).calls_file)),
            p.FakeHoldings.handled_by(lambda r: fakes.holdings(r.name)),
            p.FakeOutput.handled_by(lambda r: log_tail(Home(r.name).output_file)),
            p.RemoveFake.handled_by(lambda r: fakes.remove(r.name)),
            p.HealFakes.handled_by(lambda _: fakes.heal_all()),
            p.ProgramFolder.handled_by(lambda r: str(folder_of(r.name))),
            p.StartProgram.handled_by(programs.start),
            p.StartFakeProgram.handled_by(programs.start_fake),
            p.StopProgram.handled_by(programs.stop),
            p.GetProgramState.handled_by(lambda r: programs.state(r.name)),
            p.ProgramOutput.handled_by(lambda r: programs.output(r.name)),
            p.RemoveProgram.handled_by(lambda r: programs.remove(r.name)),
            p.StartStandIn.handled_by(self._stand_ins.start),
            p.GetStandInState.handled_by(lambda r: self._stand_ins.state(r.name)),
            p.RemoveStandIn.handled_by(lambda r: self._stand_ins.remove(r.name)),
            p.Registrations.handled_by(self._registry.find),
            p.IsListening.handled_by(lambda r: registry.is_listening(r.socket)),
            p.SignalDriver.handled_by(lambda r: registry.signal_driver(r.socket, r.kill)),
            p.KillPod.handled_by(lambda r: kill_pod(r.uid)),
            p.TerminateDriver.handled_by(registry.terminate_driver),
            p.GetProcessFacts.handled_by(lambda r: processes.facts(r.pid, self._supervisor.pids())),
            p.GoModuleVersion.handled_by(lambda r: build_info.module_version_in_process(r.pid, r.module)),
            p.WatchGoPrograms.handled_by(lambda r: self._go_watcher.watch(r.run_id, r.like_pid)),
            p.TakeGoReading.handled_by(lambda r: self._go_watcher.take(leave_out_new_code=r.leave_out_new_code)),
            p.GetUsage.handled_by(usage.usage),
            p.CallDriver.handled_by(self._call_driver),
            p.WatchHealth.handled_by(_watch_health),
            p.DamageFiles.handled_by(damage.damage_files),
            p.RemoveCdiSpecs.handled_by(damage.remove_cdi_specs),
            p.MakeReadOnly.handled_by(damage.make_read_only),
            p.RunUndoable.handled_by(damage.run_undoable),
            p.Undo.handled_by(lambda r: undo_log.undo(r.undo_id)),
            p.Forget.handled_by(lambda r: undo_log.forget(r.undo_id)),
            p.UndoAll.handled_by(lambda _: undo_log.undo_all()),
            p.GetUndoLog.handled_by(lambda _: undo_log.pending()),
            p.Heartbeat.handled_by(lambda r: self._silence.allow(r.seconds)),
            p.StartTracer.handled_by(self._tracing.start),
            p.TracedCalls.handled_by(lambda _: self._tracing.operations()),
            p.ReturnLinks.handled_by(lambda r: self._returning_links.set(r.on)),
            p.RestoreLinkNames.handled_by(lambda _: self._returning_links.restore_names()),
            p.EndStall.handled_by(self._end_stall),
            p.OpenApiProxy.handled_by(self._open_api_proxy),
            p.SetApiFault.handled_by(lambda r: self._api_faults.set(r.fault)),
            p.ApiRequests.handled_by(lambda _: self._api_faults.requests.copy()),
            p.TakeApiWrites.handled_by(lambda _: self._current_api_proxy().writes.take()),
            p.CutWatches.handled_by(lambda _: self._current_api_proxy().cut_watches()),
            p.SetApiOutage.handled_by(self._set_api_outage),
            p.CloseApiProxy.handled_by(lambda _: self._close_api_proxy()),
            p.OpenTap.handled_by(self._open_tap),
            p.SetTapRules.handled_by(lambda r: self._current_tap().set_rules(r.rules)),
            p.TapCalls.handled_by(lambda _: self._current_tap().calls()),
            p.CloseTap.handled_by(lambda _: self._close_tap()),
        ]
        return {name: partial(self._answer, handler) for name, handler in handlers}

    def _answer(self, handler: Callable[..., Any], /, **fields: object) -> Any:
        if self._ending.is_set():
            raise RuntimeError("the agent is ending")
        with self._silence.request():
            return handler(**fields)

    def _watch_for_silence(self) -> None:
        while not self._ending.wait(_WATCH_SECONDS):
            if self._silence.has_fallen():
                try:
                    self._repair()
                except Exception:
                    _log.exception("Cannot repair the node")

    def _repair(self) -> None:
        try:
            self._close_tap()
            self._returning_links.set(False)
            # The proxy itself stays, since the driver knows no other way to the API server.
            self._api_faults.set(None)
            if self._api_proxy:
                self._api_proxy.listen()
        finally:
            self._undo_log.undo_all()

    def _call_driver(self, request: p.CallDriver) -> list[p.DraReply]:
        from node_agent.inspect import dra_client

        return dra_client.call_driver(request, lambda: self._tracing.has_fired() or self._api_faults.has_fired())

    def _end_stall(self, request: p.EndStall) -> None:
        self._tracing.end_stall(request.after_seconds)
        self._api_faults.end_stall(request.after_seconds)

    def _open_api_proxy(self, request: p.OpenApiProxy) -> int:
        self._close_api_proxy()
        self._api_proxy = ApiProxy(request, self._api_faults)
        return self._api_proxy.port

    def _current_api_proxy(self) -> ApiProxy:
        if (proxy := self._api_proxy) is None:
            raise RuntimeError("the API proxy is closed")
        return proxy

    def _set_api_outage(self, request: p.SetApiOutage) -> None:
        if request.away:
            self._current_api_proxy().go_away(expires_watches=request.expires_watches)
        else:
            self._current_api_proxy().listen()

    def _close_api_proxy(self) -> None:
        proxy, self._api_proxy = self._api_proxy, None
        self._api_faults.set(None)
        if proxy:
            proxy.go_away()

    def _open_tap(self, request: p.OpenTap) -> None:
        from node_agent.faults.tap import TapServer

        with self._tap_lock:
            self._close_tap()
            self._tap = TapServer(request)

    def _current_tap(self) -> "TapServer":
        if (tap := self._tap) is None:
            raise RuntimeError("the tap is closed")
        return tap

    def _close_tap(self) -> None:
        with self._tap_lock:
            tap, self._tap = self._tap, None
            if tap:
                tap.close()


def _watch_health(request: p.WatchHealth) -> p.HealthHeard:
    from node_agent.inspect import dra_client

    return dra_client.watch_health(request)


def _pod_resources(request: p.PodResources) -> list[p.ListedDevice]:
    from node_agent.inspect import pod_resources

    return pod_resources.devices_of(request)
