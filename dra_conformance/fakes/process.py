"""What the fake DRA driver and the fake device plugin share: a scripted process under a node's agent."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from dra_conformance.arguments import checks_arguments
from dra_conformance.cluster.node import Node
from dra_conformance.errors import HarnessError
from dra_conformance.waiting import journal
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import harness_duty, wait_for
from node_agent import protocol
from node_common.calls import Call
from node_common.script import Script


@checks_arguments
class ScriptedProcess(ABC):
    def __init__(self, node: Node, script: Script) -> None:
        self.node, self.name, self._script = node, script.name, script
        self._calls_before_start = 0
        # Set by a check that judges for itself whether a claim is left prepared.
        self.may_keep_claims = False

    def __repr__(self) -> str:
        return f"{self.process_name} on {self.node.name}"

    @property
    def devices(self) -> list[str]:
        return [device.name for device in self._script.devices]

    @property
    def process_name(self) -> str:
        return self._script.process_name

    def start(self) -> None:
        """Start the process, and wait until Kubernetes knows of it."""
        self._calls_before_start = len(self.calls())
        self._script.reboots = self.node.reboots
        self._send_script()
        self.node.agent.call(protocol.StartFake(self.process_name))
        self._wait_until_known()

    def stop(self, *, kill: bool = False) -> None:
        journal.note("faults", f"{'Kill' if kill else 'Stop'} {self}")
        self.node.agent.call(protocol.StopFake(self.process_name, kill))

    def is_running(self) -> bool:
        return self.node.agent.call(protocol.FakeIsRunning(self.process_name))

    def wait_until_exited(self) -> None:
        wait_for(f"{self} to exit", lambda: not self.is_running(), describe=lambda _: "it still runs")

    def seconds_since(self, call: Call) -> float:
        """By the node's own clock."""
        return self.node.agent.call(protocol.Clock()) - call.started

    def calls(self, method: str | None = None) -> list[Call]:
        """The call log, across crashes and reboots."""
        calls = self.node.agent.call(protocol.FakeCalls(self.process_name))
        return [call for call in calls if method in (None, call.method)]

    def output(self) -> str:
        return self.node.agent.call(protocol.FakeOutput(self.process_name))

    def holdings(self) -> dict[str, list[str]]:
        """The claims in its checkpoint, and its CDI files."""
        return self.node.agent.call(protocol.FakeHoldings(self.process_name))

    def confirm_no_accident(self) -> None:
        """A fake driver that dies of a bug must not pass for a finding about Kubernetes."""
        if "Traceback (most recent call last)" in (output := self.output()):
            raise HarnessError(f"The fake driver {self} broke:\n{output[-2000:]}")

    def heal(self) -> None:  # noqa: B027
        """Undo whatever would keep pods from being cleaned up."""

    def remove(self) -> None:
        self.node.agent.call(protocol.RemoveFake(self.process_name))

    def _send_script(self) -> None:
        self.node.agent.call(protocol.WriteScript(self._script))

    def _called_since_start(self, method: str) -> bool:
        return any(call.method == method and call.ok for call in self.calls()[self._calls_before_start :])

    def _await_own_step(self, what: str, done: Callable[[], object]) -> None:
        def look() -> object:
            if not self.is_running():
                raise HarnessError(f"The fake driver {self} exited. Its output:\n{self.output()}")
            return done()

        with harness_duty():
            wait_for(
                f"{self} {what}",
                look,
                deadline=Deadline.DRIVER_START,
                describe=lambda _: "\n  ".join([*map(str, self.calls()[-5:]), self.output()[-2000:]]),
            )

    @abstractmethod
    def _wait_until_known(self) -> None: ...
