"""Controls the fake classic device plugin."""

from dra_conformance.fakes.process import ScriptedProcess
from node_common.script import widget_resource


class DevicePlugin(ScriptedProcess):
    @property
    def one_device(self) -> dict[str, int]:
        """The limits of a pod that wants one of its devices."""
        return {widget_resource(self.name): 1}

    def _wait_until_known(self) -> None:
        def advertised() -> bool:
            allocatable = self.node.object()["status"]["allocatable"].get(widget_resource(self.name))
            return self._called_since_start("ListAndWatch") and allocatable == str(len(self.devices))

        self._await_own_step("to show in the node's allocatable", advertised)
