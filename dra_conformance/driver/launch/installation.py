"""The driver under test on one cluster. The first check there starts it, and it stays for those that follow."""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

from dra_conformance.catalogue.needs import Feature
from dra_conformance.cluster import node_labels
from dra_conformance.driver.devices.slices import Slices
from dra_conformance.driver.launch import deaths, device_classes
from dra_conformance.driver.launch.base import Launcher
from dra_conformance.driver.launch.chart import ChartLauncher
from dra_conformance.driver.launch.driver_controller import DriverController
from dra_conformance.driver.launch.go_programs import GoPrograms
from dra_conformance.driver.launch.marker import Marker
from dra_conformance.driver.launch.objects import InstalledObjects
from dra_conformance.driver.launch.output import log_tail, shows_crash
from dra_conformance.driver.launch.packaged import ManifestLauncher
from dra_conformance.driver.launch.pod_copy import PodCopyLauncher
from dra_conformance.driver.launch.pods import InstalledLauncher
from dra_conformance.driver.launch.program import ProgramLauncher, grace_seconds
from dra_conformance.driver.launch.refused_writes import RefusedWrites
from dra_conformance.driver.launch.stand_ins import StandIns
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.driver.profile.model import Launch
from dra_conformance.errors import DriverDidNotStart, DriverFault, HarnessError, UsageError
from dra_conformance.failures import Cause
from dra_conformance.kube import kinds, objects
from dra_conformance.kube.kinds import Object
from dra_conformance.skips import CannotApply, SkipKind
from dra_conformance.text import shown
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import WaitTimeout, harness_duty, wait_for
from node_agent import protocol
from node_agent.protocol import ApiRoute, ProcessFacts, Registration, Uptime


class Installation:
    def __init__(self, client: NodeClient, uses_nri: Callable[[], bool] = bool) -> None:
        self._client, self._uses_nri = client, uses_nri
        self._objects = InstalledObjects(client)
        self._marker = Marker(client.cluster.handle, client.run_id)
        self.refused_writes = RefusedWrites(client, self._objects, self.pod)
        self.stand_ins = StandIns(client)
        self._launcher = self._launcher_for(client.profile.launch)
        # The process that was last seen serving.
        self._running: Registration | None = None
        self._is_previous = False
        self.go_programs = GoPrograms(
            client, lambda: self._running.pid if self._running else 0, lambda: self._is_previous
        )

    @property
    def registration(self) -> Registration:
        assert self._running is not None, f"No registration socket on the node answers as {self._client.name}."
        return self._running

    def take_over(self) -> None:
        """For a check's start. A driver that has died since the check before is started again, and fails this one."""
        last, now = self._marker.read(), self._client.registration()
        if last and last.pid and self._client.profile.launch and last.uptime == self._uptime():
            death = None if now and now.pid == last.pid else deaths.between_checks(self._launcher)
            self.ensure()
            if death:
                raise death
        else:
            self.ensure()

    def join(self) -> None:
        """In place of `take_over`, within a check. Another driver of the install may have been restarted just now."""
        self._running = self._client.registration()
        if not self._running and self._client.may_call and not self.needs_no_plugin():
            self._wait_for_new_process()
        if self._running:
            self._launcher.follow(self._running)
            self.wait_for_nri()

    def drivers_by_class(self) -> dict[str, str]:
        """The DeviceClasses to judge, each with the driver of the install that serves it."""
        return device_classes.drivers_by_class(self._client, self._objects)

    def ensure(self) -> None:
        """Have the driver running, whatever was done to it."""
        self._running, last = self._client.registration(), self._marker.read()
        if last is None:
            self._install()
        elif not self._running and self._client.profile.launch and not self.needs_no_plugin():
            rebooted = last.uptime.node != self._uptime().node
            self.come_back(after_reboot=rebooted)
            if rebooted:
                with harness_duty():
                    self._client.wait_until_kubelet_has(self.registration)
        self.stand_ins.start()
        self._write_marker()

    def is_running(self) -> bool:
        return bool(self._running and any(found.pid == self._running.pid for found in self._client.instances()))

    def needs_no_plugin(self) -> bool:
        """It has none, and its slices tell the kubelet never to call one."""
        client = self._client
        if self._running or Feature.OPTIONAL_NODE_OPERATIONS not in client.cluster.handle.features:
            return False
        return Slices(client.api.all(kinds.SLICE, fields=f"spec.driver={client.name}")).need_no_plugin()

    def pod(self) -> Object | None:
        """That of the serving process."""
        pods = self._client.api.all(kinds.POD, fields=f"spec.nodeName={self._client.node.name}")
        return next((pod for pod in pods if self._running and pod["metadata"]["uid"] == self._running.pod), None)

    def wait_until_pod_is_ready(self) -> None:
        """Until the pod of the serving process has the condition Ready."""
        wait_for(
            "the driver's pod to be Ready",
            self.pod,
            lambda pod: pod and objects.condition(pod, "Ready").get("status") == "True",
            Deadline.REGISTRATION,
            describe=objects.describe_pod,
        )

    def assert_survived(self) -> None:
        """The process that was serving still is."""
        self.stand_ins.confirm_alive()
        if self._running and not self.is_running():
            raise deaths.while_serving(self._launcher)
        if failure := self._launcher.companion_report():
            raise DriverFault(failure, Cause.EXITED)

    def assert_registered(self) -> None:
        """As the kubelet sees it. Where no call may be made, that is all that is looked at."""
        if self._client.may_call:
            info = self.registration
            assert info.type == "DRAPlugin", f"GetInfo gives the type {info.type!r}."
            assert info.dra_versions, (
                f"GetInfo lists no DRA service. supported_versions: {shown(info.supported_versions)}"
            )
            assert self._client.call(protocol.IsListening(info.endpoint)), f"Nothing listens on {info.endpoint}."
            self._client.wait_until_kubelet_has(info)

    def facts(self) -> ProcessFacts:
        """Of a driver that no socket shows, as one that is installed may be, nothing is known."""
        if self._running is None:
            return ProcessFacts(float("inf"), connected_to_nri=False, boot_id="")
        if (found := self._client.call(protocol.GetProcessFacts(self._running.pid))) is None:
            raise deaths.while_serving(self._launcher)
        return found

    def stop(self, *, kill: bool) -> None:
        """`come_back` follows."""
        self._launcher.stop(self.registration, kill=kill)

    def terminate(self) -> list[str]:
        """Sends SIGTERM, and returns what was unclean about its end. `come_back` follows."""
        socket = self.registration.socket
        done = self._client.call(protocol.TerminateDriver(socket, grace_seconds()))
        if not done.ended:
            self.stop(kill=True)
            return [f"it still ran after {grace_seconds():g} s, when the kubelet would kill it"]
        has_race_detector = bool(self.go_programs.watch())
        ending = deaths.unclean_after_sigterm(self._launcher, self.registration, has_race_detector=has_race_detector)
        problems = [f"it {ending}"] if ending else []
        return problems + [f"it left {socket}, which the kubelet goes on dialling"] * done.left_socket

    @contextmanager
    def taken_down(self, *, then_set_up: bool) -> Iterator[None]:
        """Nothing starts it again within the block."""
        if self._client.profile.launch is None:
            raise CannotApply(SkipKind.CLUSTER_SETTING, "the run cannot keep down a driver that it did not launch")
        self._launcher.uninstall(for_good=False)
        try:
            yield
        finally:
            if then_set_up:
                # The hook may replace the files and sockets that they hold.
                self.stand_ins.remove()
                self._set_node_up()
            self._launcher.install()
            self._wait_for_new_process()
            self.wait_for_nri()

    def launcher_of_copy(self, client: NodeClient) -> Launcher:
        """For another instance, on the node of `client`."""
        if self._client.profile.launch is None:
            raise CannotApply(SkipKind.CLUSTER_SETTING, "the run starts no copy of a driver that it did not launch")
        if isinstance(self._launcher, ProgramLauncher):
            return self._launcher.copy_on(client)
        if (pod := self.pod()) is None:
            raise CannotApply(SkipKind.UNVERIFIABLE, "the driver's process is in no pod that could be copied")
        return PodCopyLauncher(client, pod)

    @contextmanager
    def as_copy_of(self, first: "Installation") -> Iterator[None]:
        """The driver runs on this node too, within the block."""
        client, launch = self._client, self._client.profile.launch
        self._marker = Marker(client.cluster.handle, client.run_id, client.node.name)
        self._running = client.registration()
        if launch is None:
            if not self._running:
                raise CannotApply(SkipKind.TOO_FEW_NODES, f"the driver is not installed on {client.node.name}")
            yield
            return
        self._launcher = first.launcher_of_copy(client)
        try:
            self._set_node_up()
            self._launcher.install()
            try:
                self._wait_for_new_process()
                self.wait_for_nri()
            except DriverDidNotStart as error:
                raise DriverFault(f"On a second node: {error}") from None
            yield
        except AssertionError as failure:
            if exited := self.stand_ins.excuse():
                raise HarnessError(f"{exited}\nThe check had seen: {failure}") from None
            raise
        finally:
            self._launcher.uninstall(for_good=True)
            self.stand_ins.remove()
            self._remove_slices(self.drivers_by_class().values())
            node_labels.remove(client.api, client.run_id, client.node.name)
            self._marker.remove()

    def come_back(self, *, after_reboot: bool = False, wait_for_nri: bool = True) -> None:
        """Start a driver whose process has ended, and wait for the new one."""
        if after_reboot:
            self._set_node_up()
        self.stand_ins.start()
        self._launcher.revive(self._running)
        self._wait_for_new_process()
        if wait_for_nri:
            self.wait_for_nri()

    def wait_for_nri(self) -> None:
        if self._uses_nri() and not self._is_previous and self._running and not self.facts().connected_to_nri:
            try:
                wait_for("the driver to connect to the runtime's NRI socket", lambda: self.facts().connected_to_nri)
            except WaitTimeout as timeout:
                raise DriverDidNotStart(f"{timeout}\n{self.log_tail()}") from None
            # The runtime goes on to call Synchronize, and nothing outside the two shows when that is over.
            time.sleep(Deadline.SETTLE.seconds / 4)

    def switch_to(self, launch: Launch, *, is_previous: bool) -> None:
        """Replace the running version with another, which takes over its state."""
        # The audit log cannot tell one version's writes from the other's.
        self.refused_writes.excuse()
        self.go_programs.keep()
        other = self._launcher
        self._launcher, self._is_previous = self._launcher_for(launch), False
        try:
            self._launcher.provide_first()
            self._launcher.take_over_from(other)
            self._wait_for_launch()
        except DriverDidNotStart:
            # The version before need not use NRI.
            if not (is_previous and self.is_running()):
                raise
        finally:
            self._is_previous = is_previous

    def reroute(self, route: ApiRoute | None) -> None:
        """Launch it anew, on the state that it has."""
        self._launcher.reroute(route)
        self._wait_for_new_process()
        self.wait_for_nri()

    def controllers(self) -> list[DriverController]:
        if self._client.profile.launch is None:
            raise CannotApply(
                SkipKind.CLUSTER_SETTING, "the run knows no controller of a driver that it did not launch"
            )
        return [one for one in self._launcher.controllers() if not one.is_kubelet_plugin()]

    def has_crashed(self) -> bool:
        """Of a driver that has ended."""
        return shows_crash(self._launcher.exit_report(), self._launcher.output())

    def remove(self) -> None:
        client = self._client
        self._undo_damage()
        classes = self.drivers_by_class()
        for launch in filter(None, [client.profile.launch, client.profile.previous]):
            self._launcher_for(launch).uninstall(for_good=True)
        self._objects.remove()
        self.stand_ins.remove()
        node_labels.remove(client.api, client.run_id, client.node.name)
        if client.profile.launch:
            self._remove_slices(classes.values())
        self._marker.remove()

    def _remove_slices(self, drivers: Collection[str]) -> None:
        client = self._client
        # Another driver that outlives the launch was not a part of it.
        gone = {name for name in drivers if name == client.name or not client.registrations(name)}
        for left in client.api.all(kinds.SLICE, fields=f"spec.nodeName={client.node.name}"):
            if left["spec"]["driver"] in gone:
                client.api.delete(kinds.SLICE, left["metadata"]["name"])

    def output(self) -> str:
        return self._launcher.companion_output() + self._launcher.output()

    def unmet_set_up(self) -> str | None:
        return self._launcher.unmet_set_up()

    def log_tail(self) -> str:
        return log_tail(self._launcher.output())

    def _install(self) -> None:
        client, launch = self._client, self._client.profile.launch
        self.stand_ins.refuse_existing_cluster()
        self.refused_writes.begin()
        if launch:
            self._refuse_twin()
        else:
            self._launcher.install()
        self._set_node_up()
        if launch:
            slices = client.api.all(kinds.SLICE, fields=f"spec.nodeName={client.node.name}")
            self._launcher.provide_first()
            self._launcher.install()
            self._refuse_foreign_classes({found["spec"]["driver"] for found in slices})
            self._wait_for_launch()
        device_classes.create_missing(client, self._objects)

    def _refuse_foreign_classes(self, drivers_before: set[str]) -> None:
        for name, driver in self.drivers_by_class().items():
            if driver != self._client.name and driver in drivers_before:
                raise UsageError(
                    f"The DeviceClass {name} selects {driver}, which was installed before the launch. "
                    "In `otherDeviceClasses`, list only the classes of the launch's own drivers."
                )

    def _undo_damage(self) -> None:
        self._client.call(protocol.CloseTap())
        self._client.call(protocol.UndoAll())

    def _refuse_twin(self) -> None:
        client = self._client
        if client.call(protocol.GetProgramState(client.name)):
            # This agent started it, for a run that was killed.
            self._undo_damage()
            client.call(protocol.RemoveProgram(client.name))
            self._running = None
        elif self._running or (
            not client.cluster.dedicated and client.api.all(kinds.SLICE, fields=f"spec.driver={client.name}")
        ):
            raise UsageError(
                f"A driver named {client.name} is already registered in this cluster, so another is not launched. "
                "Leave `launch` out to test that one."
            )

    def _set_node_up(self) -> None:
        client = self._client
        self._marker.write(self._uptime())
        if labels := client.profile.node_labels:
            node_labels.add(
                client.api, client.node.object(), client.run_id, labels, may_replace=client.cluster.dedicated
            )
        if script := client.profile.hooks.set_up:
            client.hook("setUp", script)
        self.stand_ins.start()

    def _uptime(self) -> Uptime:
        return self._client.call(protocol.GetUptime())

    def _write_marker(self) -> None:
        self.go_programs.watch()
        is_first = self._client.name == self._client.first_driver
        self._marker.write(self._uptime(), self._running.pid if self._running and is_first else None)

    def _wait_for_launch(self) -> None:
        self._wait_for_new_process(self._launcher.watch_set_up)
        self._launcher.wait_until_ready()
        self.wait_for_nri()

    def _wait_for_new_process(self, watch: Callable[[], None] = lambda: None) -> None:
        client, old = self._client, self._running
        watches_others = client.cluster.dedicated and not old
        others = {entry.socket for entry in client.registrations()} if watches_others else set()

        def look() -> Registration | None:
            found = client.registration()
            is_old = found and old and (found.pid, found.since) == (old.pid, old.since)
            if found and not is_old and not self._launcher.is_leaving(found):
                return found
            self.stand_ins.confirm_alive()
            watch()
            if death := deaths.before_registering(self._launcher):
                raise death
            for entry in client.registrations() if watches_others else ():
                is_new = entry.socket not in others and entry.type == "DRAPlugin" and entry.name != client.name
                if is_new and entry.name not in device_classes.drivers_of_install(client, self._objects):
                    raise DriverDidNotStart(
                        f"The driver registered as {entry.name!r}, and the profile says {client.name!r}."
                    )
            return None

        deadline = self._launcher.registration_deadline
        try:
            self._running = wait_for("a registration", look, lambda found: found or self.needs_no_plugin(), deadline)
        except WaitTimeout:
            raise DriverDidNotStart(
                f"No socket in the kubelet's plugins_registry answered as {client.name} within {deadline}. "
                f"{self.log_tail()}"
            ) from None
        if client.name != client.first_driver:
            # It may have been restarted along with this one, and the next check expects it to run.
            wait_for(f"{client.first_driver} to register", client.for_first_driver().registration, deadline=deadline)
        self._write_marker()

    def _launcher_for(self, launch: Launch | None) -> Launcher:
        if launch is None:
            return InstalledLauncher(self._client)
        if launch.helm:
            return ChartLauncher(self._client, launch, launch.helm, self._objects)
        if launch.manifests:
            return ManifestLauncher(self._client, launch, self._objects)
        return ProgramLauncher(self._client, launch, self._objects)
