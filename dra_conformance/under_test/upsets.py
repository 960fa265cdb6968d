"""Steps that restart, damage or tap the driver."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from dra_conformance.kube import journal
from dra_conformance.kube.waiting import Deadline
from dra_conformance.under_test.pods import PodSteps
from dra_conformance.under_test.tap import Tap
from node_agent import protocol


class Upsets(PodSteps):
    def assert_survived(self) -> None:
        """The process that was serving still is."""
        was, now = self.installation.running, self.site.registration()
        if was and not (now and now.pid == was.pid):
            how = self.installation.launcher.exit_report() or "stopped serving"
            raise AssertionError(f"The driver {how}. {self.installation.last_words()}")

    def restart(self, *, kill: bool) -> None:
        self._require_leave()
        journal.note("faults", "Kill the driver" if kill else "Restart the driver")
        self.installation.restart(kill=kill)

    def restart_and_hurry(self) -> None:
        """Kill it, and return the moment that the new process's sockets answer."""
        self._require_leave()
        journal.note("faults", "Kill the driver")
        self.installation.restart_without_waiting_for_nri()

    def nri_connections(self) -> int:
        return int(self.site.is_connected_to_nri(self.site.registration()))

    def come_back(self) -> None:
        """After the tap has killed the driver."""
        self.installation.come_back()

    def restart_kubelet(self) -> None:
        self.node.restart_kubelet()
        # A driver may choose to exit when it loses the kubelet; whatever runs it then starts it again.
        self.installation.ensure()

    def reboot(self) -> None:
        self.node.reboot()
        self.installation.come_back(after_reboot=True)

    def run_version(self, *, previous: bool) -> None:
        self._require_leave()
        launch = self.profile.previous if previous else self.profile.launch
        self.offers(self.profile.previous, "the profile names no previous version")
        assert launch is not None
        self._runs_previous = previous
        journal.note("faults", "Switch to the previous version" if previous else "Switch to this version")
        self.installation.switch_to(launch)

    @contextmanager
    def damaged_state(self) -> Iterator[list[str]]:
        """The driver's state files hold garbage within the block, and what they held before after it."""
        self._require_leave()
        journal.note("faults", "Damage the driver's state")
        agent, undo_id = self.site.agent, f"state-{uuid.uuid4()}"
        paths = self.profile.state_paths or [f"/var/lib/kubelet/plugins/{self.name}"]
        with agent.heartbeat(Deadline.DRIVER_REACTION.seconds):
            try:
                yield agent.call(protocol.DamageFiles(undo_id, paths))
            finally:
                agent.call(protocol.Undo(undo_id))

    @contextmanager
    def broken_device(self, device: str) -> Iterator[None]:
        self._require_leave()
        journal.note("faults", f"Break {device}")
        hooks = self.profile.hooks
        assert hooks.break_device is not None
        assert hooks.heal_device is not None
        site, undo_id = self.site, f"healDevice-{device}-{uuid.uuid4()}"
        do, undo = site.hook_command(hooks.break_device, device), site.hook_command(hooks.heal_device, device)
        with site.agent.heartbeat(Deadline.DRIVER_REACTION.seconds):
            try:
                site.hook_output("breakDevice", site.agent.call(protocol.RunUndoable(undo_id, do, undo)))
                yield
            finally:
                if healed := site.agent.call(protocol.Undo(undo_id)):
                    site.hook_output("healDevice", healed)

    def remove_cdi_files(self, files: list[str]) -> None:
        self._require_leave()
        journal.note("faults", f"Remove {', '.join(files)}")
        undo_id = f"cdi-{uuid.uuid4()}"
        self.site.agent.call(protocol.RemoveCdiSpecs(undo_id, files))
        self.site.agent.call(protocol.Forget(undo_id))

    def tap(self) -> Tap:
        self._require_leave()
        # The kubelet prefers the instance that it registered last, so it must be done with the driver first. What it
        # has may be an earlier process's registration, which it drops in the pass that takes up the first tap.
        self._open_tap().close()
        return self._open_tap()

    def _open_tap(self) -> Tap:
        self.site.wait_until_kubelet_has(self.registration)
        self.open_tap = Tap(self.site, self.registration, self._workloads.namespace)
        self.open_tap.wait_until_in_place()
        return self.open_tap
