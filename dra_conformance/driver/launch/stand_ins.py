"""The profile's stand-ins for hardware on one node. Its agent keeps them running, and their faults are no driver's."""

import msgspec

from dra_conformance.driver.launch.ending import of_return_code
from dra_conformance.driver.launch.node_programs import NodePrograms
from dra_conformance.driver.launch.output import log_tail
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.driver.profile.model import StandIn
from dra_conformance.errors import HarnessError, UsageError
from dra_conformance.kube.kinds import Object
from dra_conformance.waiting.deadlines import Deadline
from node_agent import protocol
from node_agent.protocol import StandInState

# A reboot empties /run.
_READY = "/run/dra-conformance-stand-ins"
_VOLUME = "dra-conformance-stand-ins"


def hold_back_until_ready(spec: Object) -> None:
    """After a reboot, the kubelet would start this pod before the stand-ins. It waits for a volume that is missing."""
    volume = {"name": _VOLUME, "hostPath": {"path": _READY, "type": "Directory"}}
    spec["volumes"] = [*(spec.get("volumes") or []), volume]
    for container in (spec.get("containers") or [])[:1]:
        mount = {"name": _VOLUME, "mountPath": f"/.{_VOLUME}", "readOnly": True}
        container["volumeMounts"] = [*(container.get("volumeMounts") or []), mount]


class StandIns:
    def __init__(self, client: NodeClient) -> None:
        self._client = client
        self._all = {f"{client.first_driver}+stand-in-{n}": one for n, one in enumerate(client.profile.stand_ins, 1)}

    def refuse_existing_cluster(self) -> None:
        if self._all and not self._client.cluster.dedicated:
            raise UsageError("standIns are for clusters that the run starts. Here, the node's own hardware is used.")

    def start(self) -> None:
        """Those that the node does not have yet, each once the one before is ready."""
        missing = {name: one for name, one in self._all.items() if self._state(name) is None}
        for name, stand_in in missing.items():
            self._start(name, stand_in)
        if missing:
            self._client.call(self._client.command(["mkdir", "-p", _READY]))

    def confirm_alive(self) -> None:
        for name in self._all:
            if (state := self._state(name)) and state.keeps_exiting:
                raise HarnessError(self._report(name, state))

    def excuse(self) -> str | None:
        """To a driver, a stand-in that has exited even once is hardware that went away."""
        states = ((name, self._state(name)) for name in self._all)
        return next((self._report(name, state) for name, state in states if state and state.exit_codes), None)

    def output(self) -> str:
        return "".join(f"==> stand-in {one.name}\n{self._output(name)}\n" for name, one in self._all.items())

    def remove(self) -> None:
        for name in reversed(self._all):
            self._client.call(protocol.RemoveStandIn(name))
        if self._all:
            self._client.call(self._client.command(["rmdir", _READY]))

    def _start(self, name: str, stand_in: StandIn) -> None:
        client = self._client
        programs = NodePrograms(client, name, [stand_in.command], stand_in.files)
        environment = {"DRIVER_NAME": client.first_driver} | stand_in.env
        program = protocol.StartProgram(name, programs.on_node(stand_in.command), environment, programs.folder, None)
        ready = client.hook_command(stand_in.ready) if stand_in.ready else None
        ready = ready and msgspec.structs.replace(ready, folder=programs.folder)
        last_try = client.call(protocol.StartStandIn(program, ready, Deadline.DRIVER_START.seconds))
        self.confirm_alive()
        if last_try and last_try.code != 0:
            output = self._output(name)
            client.call(protocol.RemoveStandIn(name))
            said = f"Its `ready` script said: {last_try.output[-500:].strip()}\n" if last_try.output.strip() else ""
            raise HarnessError(
                f"The stand-in {stand_in.name} was not ready within {Deadline.DRIVER_START}. {said}{log_tail(output)}"
            )

    def _state(self, name: str) -> StandInState | None:
        return self._client.call(protocol.GetStandInState(name))

    def _output(self, name: str) -> str:
        return self._client.call(protocol.ProgramOutput(name))

    def _report(self, name: str, state: StandInState) -> str:
        ending = of_return_code(state.exit_codes[-1])
        what = f"keeps exiting: the last time, it {ending}" if state.keeps_exiting else f"{ending}, and was restarted"
        where = f"The stand-in {self._all[name].name} on {self._client.node.name}"
        hint = " It must stay in the foreground." * (state.exit_codes[-1] == 0)
        return f"{where} {what}.{hint} {log_tail(self._output(name))}"
