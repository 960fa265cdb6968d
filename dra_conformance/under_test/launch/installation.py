"""The driver under test on one cluster. The first check there starts it, and it stays for those that follow."""

from pathlib import Path

from dra_conformance.audit import inventory
from dra_conformance.cluster.handle import Handle
from dra_conformance.errors import DriverDidNotStart, UsageError
from dra_conformance.kube import kinds
from dra_conformance.kube.waiting import WaitTimeout, harness_duty, wait_for
from dra_conformance.under_test.launch import images, manifests
from dra_conformance.under_test.launch.base import Launcher
from dra_conformance.under_test.launch.objects import InstalledObjects
from dra_conformance.under_test.launch.pods import InstalledLauncher, ManifestLauncher
from dra_conformance.under_test.launch.program import ProgramLauncher
from dra_conformance.under_test.launch.site import Registration, Site
from dra_conformance.under_test.profile.model import Launch
from node_agent import protocol

_OUTPUT_LINES = 15


def _marker(handle: Handle, run_id: str) -> Path:
    """Exists while the run has its driver on the cluster, and holds the node's boot mark."""
    return Path(handle.folder, f"driver-{run_id}")


def is_installed(handle: Handle, run_id: str) -> bool:
    return _marker(handle, run_id).exists()


class Installation:
    def __init__(self, site: Site) -> None:
        self.site = site
        self._objects = InstalledObjects(site)
        self._marker = _marker(site.cluster.handle, site.run_id)
        self._earlier_refusals = self._marker.with_suffix(".refusals")
        self.launcher = self._launcher_for(site.profile.launch)
        # The process that was last seen serving.
        self.running: Registration | None = None

    def ensure(self) -> None:
        """Have the driver running, whatever the checks before did to it."""
        self.running = self.site.registration()
        if not self._marker.exists():
            self._install()
        elif not self.running and self.site.profile.launch:
            rebooted = self._marker.read_text() != self._boot_id()
            self.come_back(after_reboot=rebooted)
            if rebooted and self.running:
                with harness_duty():
                    self.site.wait_until_kubelet_has(self.running)

    def restart(self, *, kill: bool) -> None:
        assert self.running is not None, "The driver is not running."
        self.launcher.stop(self.running, kill=kill)
        self.come_back()

    def come_back(self, *, after_reboot: bool = False) -> None:
        """Start a driver whose process has ended, and wait for the new one."""
        if after_reboot:
            self._set_node_up()
        self.launcher.revive(self.running)
        self._wait_for_new_process()
        self.wait_for_nri()

    def restart_without_waiting_for_nri(self) -> None:
        assert self.running is not None, "The driver is not running."
        self.launcher.stop(self.running, kill=True)
        self.launcher.revive(self.running)
        self._wait_for_new_process()

    def wait_for_nri(self) -> None:
        if self.site.profile.delivers_by("nri"):
            wait_for(
                "the driver to connect to the runtime's NRI socket",
                lambda: self.site.is_connected_to_nri(self.site.registration()),
            )

    def switch_to(self, launch: Launch) -> None:
        """Replace the running version with another, which takes over its state."""
        self.launcher.uninstall(for_good=False)
        self.launcher = self._launcher_for(launch)
        self._launch(launch)

    def remove(self) -> None:
        self.site.agent.call(protocol.CloseTap())
        self.launcher.uninstall(for_good=True)
        self._objects.remove()
        if self.site.profile.launch:
            for left in self.site.api.all(
                kinds.SLICE, fields=f"spec.driver={self.site.name},spec.nodeName={self.site.node.name}"
            ):
                self.site.api.delete(kinds.SLICE, left["metadata"]["name"])
        self._marker.unlink()

    def refused_slice_writes(self) -> int:
        """Since this run installed the driver: a kept cluster also remembers those of earlier builds."""
        return self._refusals_ever() - int(self._earlier_refusals.read_text())

    def _refusals_ever(self) -> int:
        return inventory.refused_slice_writes(self.site.api.raw("GET", "/metrics").decode())

    def last_words(self) -> str:
        lines = self.launcher.output().splitlines()
        # A Go panic says what happened first, and then lists every goroutine.
        start = next((n for n in reversed(range(len(lines))) if lines[n].startswith(("panic:", "fatal error:"))), None)
        shown = lines[-_OUTPUT_LINES:] if start is None else lines[start : start + _OUTPUT_LINES]
        return "Its output:\n" + "\n".join(shown) if shown else "It printed nothing."

    def _install(self) -> None:
        site, launch = self.site, self.site.profile.launch
        if launch:
            self._refuse_twin()
        else:
            self.launcher.install()
        if site.is_ours:
            self._earlier_refusals.write_text(str(self._refusals_ever()))
        self._set_node_up()
        if launch:
            self._launch(launch)
        if site.api.get(kinds.DEVICE_CLASS, site.profile.device_class) is None:
            selectors = [{"cel": {"expression": f'device.driver == "{site.name}"'}}]
            self._objects.apply([kinds.DEVICE_CLASS.new(site.profile.device_class, spec={"selectors": selectors})], "")

    def _refuse_twin(self) -> None:
        site = self.site
        if site.agent.call(protocol.GetProgramState(site.name)):
            # This agent started it, for a run that was killed.
            site.agent.call(protocol.RemoveProgram(site.name))
            self.running = None
        elif self.running or (not site.is_ours and site.api.all(kinds.SLICE, fields=f"spec.driver={site.name}")):
            raise UsageError(
                f"A driver named {site.name} is already registered in this cluster, so another is not launched. "
                "Leave `launch` out to test that one."
            )

    def _set_node_up(self) -> None:
        self._marker.write_text(self._boot_id())
        if script := self.site.profile.hooks.set_up:
            self.site.hook("setUp", script)

    def _boot_id(self) -> str:
        return self.site.agent.call(protocol.GetUptime()).node

    def _launch(self, launch: Launch) -> None:
        images.load(self.site, launch.images)
        self._objects.apply(manifests.from_files(self.site.loaded, launch.before), launch.namespace)
        self.launcher.install()
        self._wait_for_new_process()
        try:
            self.wait_for_nri()
        except WaitTimeout as timeout:
            raise DriverDidNotStart(f"{timeout}\n{self.last_words()}") from None

    def _wait_for_new_process(self) -> None:
        site, old = self.site, self.running
        others = {entry.socket for entry in site.registrations()} if site.is_ours and not old else set()

        def look() -> Registration | None:
            found = site.registration()
            is_old = found and old and (found.pid, found.since) == (old.pid, old.since)
            if found and not is_old and not self.launcher.is_leaving(found):
                return found
            if ended := self.launcher.exit_report():
                raise DriverDidNotStart(f"The driver {ended} before it registered. {self.last_words()}")
            if site.is_ours and not old:
                for entry in site.registrations():
                    if entry.socket not in others and entry.type == "DRAPlugin" and entry.name != site.name:
                        raise DriverDidNotStart(
                            f"The driver registered as {entry.name!r}, and the profile says {site.name!r}."
                        )
            return None

        try:
            self.running = wait_for("a registration", look, deadline=self.launcher.patience)
        except WaitTimeout:
            raise DriverDidNotStart(
                f"No socket in the kubelet's plugins_registry answered as {site.name} within {self.launcher.patience}. "
                + self.last_words()
            ) from None

    def _launcher_for(self, launch: Launch | None) -> Launcher:
        if launch is None:
            return InstalledLauncher(self.site)
        if launch.manifests or launch.helm:
            return ManifestLauncher(self.site, launch, self._objects)
        return ProgramLauncher(self.site, launch, self._objects)
