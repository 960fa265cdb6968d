"""Does a container have the device? Worked out from the CDI edits, and by the profile's probe."""

from dataclasses import dataclass, field

from dra_conformance.errors import HarnessError
from dra_conformance.under_test.cdi import Edits, Specs, ids_in_kubelet_checkpoint
from dra_conformance.under_test.launch.site import Site
from dra_conformance.workloads.pod import CONTAINER, Pod
from node_agent import protocol

# Prints the paths that exist.
_EXISTING = 'for path; do if [ -e "$path" ]; then echo "$path"; fi; done'
_ORDINARY = ("PATH", "HOME", "HOSTNAME", "KUBERNETES_SERVICE_", "KUBERNETES_PORT")
_NOT_FOUND = ("executable file not found", "no such file or directory")


@dataclass
class Signs:
    """The signs of the device that a container shows, and those that it lacks."""

    present: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    # Those of `present` that no image has by itself.
    telling: list[str] = field(default_factory=list)

    def note(self, sign: str, seen: bool, *, telling: bool = True) -> None:
        (self.present if seen else self.missing).append(sign)
        if seen and telling:
            self.telling.append(sign)


class Access:
    def __init__(self, site: Site) -> None:
        self._site = site

    def specs(self) -> Specs:
        return Specs(self._site.agent.call(protocol.CdiSpecs()))

    def cdi_ids(self, pod: Pod) -> list[str]:
        uids = {found["metadata"]["uid"] for claim in pod.claims() if (found := claim.object())}
        ids = ids_in_kubelet_checkpoint(self._site.agent.call(protocol.KubeletCheckpoint()), self._site.name, uids)
        return list(dict.fromkeys(ids))

    def edits(self, pod: Pod) -> Edits:
        return self.specs().edits(self.cdi_ids(pod))

    def signs(self, edits: Edits, pod: Pod, container: str = CONTAINER) -> Signs:
        signs = Signs()
        environment = pod.env(container) if edits.env else {}
        for name, values in edits.env.items():
            signs.note(
                f"variable {name}={' or '.join(sorted(values))}",
                environment.get(name) in values,
                telling=not name.startswith(_ORDINARY),
            )
        if paths := sorted(edits.device_nodes | edits.mounts):
            existing = pod.exec("sh", "-c", _EXISTING, "sh", *paths, container=container).splitlines()
            for path in paths:
                is_node = path in edits.device_nodes
                signs.note(f"{'device node' if is_node else 'mount'} {path}", path in existing, telling=is_node)
        if probe := self._site.profile.probe:
            try:
                code, output = self._site.api.exec(pod.namespace, pod.name, container, probe.command)
            except HarnessError as error:
                if not any(words in str(error) for words in _NOT_FOUND):
                    raise
                # The driver's edits may be what brings the program.
                code, output = 127, str(error)
            signs.note(
                "the probe's success" + (f" (it exited with {code}: {output[-300:].strip()})" if code else ""), not code
            )
        return signs
