"""The profile's own tests of what a configuration does."""

from collections.abc import Iterator

from dra_conformance.driver.devices.claim_ref import ClaimRef
from dra_conformance.driver.devices.container_edits import Edit
from dra_conformance.driver.devices.facts import EXPECTATION
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.driver.profile.configs import canonical, expectation_name
from dra_conformance.kube.kinds import Object
from dra_conformance.text import as_json
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import wait_for
from dra_conformance.workloads.pod import Pod
from dra_conformance.workloads.pod_view import CONTAINER


class Expectations:
    def __init__(self, client: NodeClient) -> None:
        self._client = client
        self._all = {expectation_name(index): one for index, one in enumerate(client.profile.configs.expectations)}
        # The configurations that have any.
        self.configs = list({canonical(one.parameters): one.parameters for one in self._all.values()}.values())

    def assert_met(self, config: Object, claim: ClaimRef, pod: Pod, container: str = CONTAINER) -> None:
        """Of a running container whose claim has this configuration for all requests. An effect may take a moment."""
        if not any(canonical(config) == canonical(one) for one in self.configs):
            return
        wait_for(
            f"the expectation of {as_json(config)} to be met",
            lambda: list(self._unmet(config, claim, pod, container)),
            lambda unmet: not unmet,
            Deadline.DRIVER_REACTION,
        )

    def met_in(self, pod: Pod, container: str) -> list[Edit]:
        """Those of all configurations, whichever the claim has."""
        scripts = {name: one.in_container for name, one in self._all.items() if one.in_container}
        met = (name for name, script in scripts.items() if not self._failure_in(pod, container, script))
        return [Edit(EXPECTATION, f"{name}.inContainer", "met") for name in met]

    def met_on_node(self, claim: ClaimRef) -> list[Edit]:
        return [
            Edit(EXPECTATION, f"{name}.onNode for {device}", "met")
            for name, one in self._all.items()
            for _, device in claim.device_names
            if one.on_node and not self._failure_on_node(device, one.on_node)
        ]

    def _unmet(self, config: Object, claim: ClaimRef, pod: Pod, container: str) -> Iterator[str]:
        for name, one in self._all.items():
            if canonical(one.parameters) != canonical(config):
                continue
            if one.in_container and (failure := self._failure_in(pod, container, one.in_container)):
                yield f"{name}.inContainer {failure}"
            for _, device in sorted(claim.device_names):
                if one.on_node and (failure := self._failure_on_node(device, one.on_node)):
                    yield f"{name}.onNode, for {device}, {failure}"

    def _failure_in(self, pod: Pod, container: str, script: str) -> str | None:
        return _failure(*self._client.api.exec(pod.namespace, pod.name, container, ["sh", "-ec", script]))

    def _failure_on_node(self, device: str, script: str) -> str | None:
        done = self._client.call(self._client.hook_command(script, device))
        return _failure(done.code, done.output)


def _failure(code: int | None, output: str) -> str | None:
    how = "did not end" if code is None else f"exited with {code}"
    return None if code == 0 else f"{how}: {output[-300:].strip()}".removesuffix(": ")
