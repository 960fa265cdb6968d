"""Restarts, damages and taps the driver, and puts it back afterwards."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress

from dra_conformance.driver.devices.baseline import CONTAINER
from dra_conformance.driver.devices.container_edits import LINK
from dra_conformance.driver.devices.inventory import Inventory
from dra_conformance.driver.discovered import Discovered
from dra_conformance.driver.faults.api_proxy import ApiProxyClient
from dra_conformance.driver.faults.controller import ProxiedController
from dra_conformance.driver.faults.tap import Tap
from dra_conformance.driver.faults.tracer import TracerClient
from dra_conformance.driver.faults.undo import UndoLogClient
from dra_conformance.driver.launch.driver_controller import DriverController
from dra_conformance.driver.launch.installation import Installation
from dra_conformance.driver.launch.second_instance import second_instance
from dra_conformance.driver.node_client import NodeClient, hook_output
from dra_conformance.driver.oracles.delivery import DeliveryOracle
from dra_conformance.errors import HarnessError
from dra_conformance.skips import CannotApply, SkipKind
from dra_conformance.waiting import journal
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import harness_duty
from node_agent import protocol
from node_agent.inspect.node_files import CDI_FOLDERS

# Long enough for a call to reach a quick driver, and short enough that it has hardly ever answered.
_INTO_A_CALL_SECONDS = 0.005


class Disruptions:
    def __init__(
        self,
        client: NodeClient,
        installation: Installation,
        inventory: Inventory,
        delivery: DeliveryOracle,
        discovered: Discovered,
        namespace: str,
    ) -> None:
        self._client, self._installation, self._inventory = client, installation, inventory
        self._delivery, self._discovered, self._namespace = delivery, discovered, namespace
        self._undo = UndoLogClient(client)
        self.tracer = TracerClient(client, installation, self._undo)
        self.api_proxy = ApiProxyClient(client, installation, self._undo)
        self.controller: ProxiedController | None = None
        self.open_tap: Tap | None = None
        # What was done is beyond what a driver must recover from, so the node's state says nothing about it.
        self.spoilt = False

    def restart(self, *, kill: bool, wait_for_nri: bool = True) -> None:
        self._begin("Kill the driver" if kill else "Restart the driver")
        self._installation.stop(kill=kill)
        self._installation.come_back(wait_for_nri=wait_for_nri)

    def restart_without_slices(self) -> None:
        """Kill it and wipe its slices, so that those which come next are the new process's own."""
        self._begin("Kill the driver, and wipe its ResourceSlices")
        self._installation.stop(kill=True)
        self._inventory.wipe()
        self._installation.come_back()
        self._inventory.wait_until_published(Deadline.REPUBLISH)
        self.wait_for_kubelet()

    def wait_for_kubelet(self) -> None:
        """After many restarts in a row, it may be a while behind."""
        with harness_duty():
            self._client.wait_until_kubelet_has(self._installation.registration)

    def come_back(self) -> None:
        """After the tap or the tracer has killed the driver."""
        self._installation.come_back()

    def end_stall(self, after_seconds: float) -> None:
        """Of the tracer or of the API proxy."""
        self._client.call(protocol.EndStall(after_seconds))

    def kill(self) -> None:
        """`come_back` follows."""
        self._begin("Kill the driver")
        self._installation.stop(kill=True)

    def terminate(self) -> list[str]:
        """What was unclean about its end. `come_back` follows."""
        self._begin("Send the driver SIGTERM")
        return self._installation.terminate()

    @contextmanager
    def outage(self) -> Iterator[None]:
        self._begin("Take the driver down")
        # A virtual link, which stands in for hardware, is destroyed with a pod that nobody takes it out of.
        has_links = LINK in self._discovered.baseline.kinds.get(CONTAINER, ())
        with self._installation.taken_down(then_set_up=has_links):
            yield
        self._delivery.allow_new_addresses()
        self.wait_for_kubelet()

    def second_instance(self) -> AbstractContextManager[protocol.Registration]:
        return second_instance(self._client, self._installation)

    def save_files(self, name: str) -> None:
        if self._client.cluster.dedicated:
            self._client.call(protocol.SaveFiles(name, [*self._client.state_paths, *CDI_FOLDERS]))

    def restart_on_saved_files(self, name: str) -> None:
        """Whatever state it is in. Only on a node that runs nothing else."""
        journal.note("faults", "Put the driver's files back, and restart it")
        if self._installation.is_running():
            self._installation.stop(kill=True)
        self._client.call(protocol.RestoreSavedFiles(name))
        self._installation.come_back()

    def wipe_slices(self) -> None:
        self._begin("Wipe the driver's ResourceSlices")
        self._inventory.wipe()

    def restart_kubelet(self) -> None:
        self._installation.assert_survived()
        self._client.node.restart_kubelet()
        # A driver may choose to exit when it loses the kubelet; whatever runs it then starts it again.
        self._installation.ensure()

    def reboot(self) -> None:
        self._installation.assert_survived()
        self._installation.go_programs.keep()
        self._client.node.reboot()
        self._delivery.allow_new_addresses()
        self._installation.come_back(after_reboot=True)

    @contextmanager
    def unless_boot_id_stays(self) -> Iterator[None]:
        """A node that is a container has the machine's boot id. A driver that goes by it cannot notice a reboot."""
        boot_id = self._installation.facts().boot_id.strip()
        goes_by_it = self._client.call(protocol.FilesContaining(self._client.state_paths, boot_id))
        try:
            yield
        except AssertionError:
            self._installation.assert_survived()
            if goes_by_it and self._installation.facts().boot_id.strip() == boot_id:
                self.spoilt = True
                reason = (
                    f"the driver keeps the boot id in {goes_by_it[0]}, and a reboot of this node does not change it"
                )
                raise CannotApply(SkipKind.UNVERIFIABLE, reason) from None
            raise

    def run_version(self, *, previous: bool) -> None:
        profile = self._client.profile
        launch = profile.previous if previous else profile.launch
        if launch is None:
            raise HarnessError("A check that switches versions must require DriverFeature.PREVIOUS_VERSION.")
        self._begin("Switch to the previous version" if previous else "Switch to this version")
        self._delivery.another_version_runs = previous
        self._installation.switch_to(launch, is_previous=previous)

    @contextmanager
    def damaged_state(self) -> Iterator[list[str]]:
        """The driver's state files hold garbage within the block, and what they held before after it."""
        self._begin("Damage the driver's state files")
        self.spoilt = True
        with self._undo.entry() as undo_id:
            yield self._client.call(protocol.DamageFiles(undo_id, self._client.state_paths))

    @contextmanager
    def lost_cdi_specs(self, files: list[str]) -> Iterator[None]:
        """They are put back only if the block fails: otherwise the driver has written them anew."""
        self._begin(f"Remove {', '.join(files)}")
        with self._undo.entry() as undo_id:
            self._client.call(protocol.RemoveCdiSpecs(undo_id, files))
            yield
            self._client.call(protocol.Forget(undo_id))

    @contextmanager
    def read_only_cdi_folders(self) -> Iterator[None]:
        self._begin("Make the CDI folder read-only")
        with ExitStack() as mounts:
            for folder in self._discovered.cdi_folders:
                undo_id = mounts.enter_context(self._undo.entry())
                self._client.call(protocol.MakeReadOnly(undo_id, self._installation.registration.pid, folder))
            yield

    @contextmanager
    def broken_device(self, device: str) -> Iterator[None]:
        hooks = self._client.profile.hooks
        if not (hooks.break_device and hooks.heal_device):
            raise HarnessError("A check that breaks a device must require DriverFeature.BREAK_HOOKS.")
        self._begin(f"Break {device}")
        do, undo = (self._client.hook_command(script, device) for script in (hooks.break_device, hooks.heal_device))
        with self._undo.entry("healDevice") as undo_id:
            hook_output("breakDevice", self._client.call(protocol.RunUndoable(undo_id, do, undo)))
            yield

    def tap(self) -> Tap:
        self._begin("Open the tap")
        self._undo.keep_alive()
        self.close_tap()
        # The kubelet prefers the instance that it registered last, so it must be done with the driver first. What it
        # has may be an earlier process's registration, which it drops in the pass that takes up the first tap.
        self._open_tap().close()
        return self._open_tap()

    def close_tap(self) -> None:
        if self.open_tap:
            self.open_tap.close()
            self.open_tap = None

    def proxy_controller(self, launched: DriverController | None) -> None:
        """Have this one behind the API proxy, or none."""
        if self.controller and self.controller.launched is not launched:
            last, self.controller = self.controller, None
            last.close()
        if launched and not self.controller:
            self.controller = ProxiedController(self._client, self.api_proxy, launched)

    def restore(self) -> None:
        """Have this version of the driver running, on the state that is on its disk."""
        self.close_tap()
        self.proxy_controller(None)
        self.api_proxy.close()
        if self._delivery.another_version_runs:
            self.run_version(previous=False)
        if self.spoilt and self._client.registration():
            with suppress(AssertionError):
                self._installation.stop(kill=True)
                self._installation.come_back()
        self._installation.ensure()

    def close(self) -> None:
        self._undo.close()

    def _open_tap(self) -> Tap:
        self.wait_for_kubelet()
        self.open_tap = Tap(self._client, self._namespace)
        kill_after = max(_INTO_A_CALL_SECONDS, self._discovered.prepare_seconds / 2)
        self.open_tap.open(self._installation.registration, kill_after)
        return self.open_tap

    def _begin(self, what: str) -> None:
        self._client.require_disruptions()
        # A crash must not pass for the restart that follows it.
        self._installation.assert_survived()
        journal.note("faults", what)
