"""A driver that is a program, run on the node by its agent."""

import hashlib
import os
import struct
from pathlib import Path

from dra_conformance.errors import UsageError
from dra_conformance.kube import kinds
from dra_conformance.kube.waiting import timeout_scale
from dra_conformance.under_test.launch.base import Launcher
from dra_conformance.under_test.launch.objects import InstalledObjects
from dra_conformance.under_test.node_client import NodeClient
from dra_conformance.under_test.profile.model import Launch
from dra_conformance.under_test.profile.reading import program_of
from node_agent import protocol
from node_agent.protocol import Registration

_CHUNK_BYTES = 2 << 20
_ELF_MACHINES = {62: "amd64", 183: "arm64", 21: "ppc64le", 22: "s390x"}
_OTHER_SYSTEMS = {b"\xcf\xfa\xed\xfe": "macOS", b"\xca\xfe\xba\xbe": "macOS", b"MZ": "Windows"}
_TOKEN_SECONDS = 24 * 3600


def built_for(header: bytes) -> str | None:
    """The system that a program with these first bytes is for. None for a script."""
    if header.startswith(b"\x7fELF") and len(header) >= 20:
        (machine,) = struct.unpack_from("<H" if header[5] == 1 else ">H", header, 18)
        return f"linux/{_ELF_MACHINES.get(machine, machine)}"
    return next((system for magic, system in _OTHER_SYSTEMS.items() if header.startswith(magic)), None)


def grace_seconds() -> float:
    """As a pod has by default."""
    return 30 * timeout_scale()


class ProgramLauncher(Launcher):
    def __init__(self, client: NodeClient, launch: Launch, objects: InstalledObjects, *, is_copy: bool = False) -> None:
        super().__init__(client)
        self._launch, self._objects, self._name = launch, objects, client.name + "+2" * is_copy
        # Kept, since a sweep starts the program a hundred times.
        self._root: str | None = None

    def install(self) -> None:
        client, command = self.client, self._launch.command
        if command is None:
            labels = [f"--label={name}={value}" for name, value in client.labels.items()]
            client.call(protocol.StartFakeProgram(self._name, [*(self._launch.fake or []), *labels], self.api_route))
            return
        if not client.cluster.dedicated:
            raise UsageError("launch.command is for clusters that the run starts. Here, use manifests or helm.")
        program = program_of(client.loaded, command[0])
        if program is None or not program.is_file():
            raise UsageError(f"The driver's program {command[0]} is gone.")
        if self._root is None:
            self._refuse_foreign(program)
            files = (Path(os.path.abspath(client.loaded.path(name))) for name in self._launch.files)
            self._root = self._root_with([program, *files])
        root = self._root
        client.call(
            protocol.StartProgram(
                name=self._name,
                command=[f"{root}{program}", *command[1:]],
                environment=self._launch.env,
                folder=f"{root}{client.loaded.folder}",
                token=None if client.cluster.agent_has_kubeconfig else self._admin_token(),
                api_route=self.api_route,
            )
        )

    def uninstall(self, *, for_good: bool) -> None:
        self.client.call(protocol.StopProgram(self._name, False, grace_seconds()))
        if for_good:
            self._root = None
            self.client.call(protocol.RemoveProgram(self._name))
            if self._launch.fake is not None:
                self.client.call(protocol.RemoveFake(self.client.name))

    def stop(self, running: Registration, *, kill: bool) -> None:
        self.client.call(protocol.StopProgram(self._name, kill, grace_seconds()))

    def revive(self, last: Registration | None) -> None:
        self.install()

    def exit_report(self) -> str | None:
        state = self.client.call(protocol.GetProgramState(self._name))
        code = state.exit_code if state else None
        if code is None:
            return None
        return f"was killed by signal {-code}" if code < 0 else f"exited with {code}"

    def output(self) -> str:
        return self.client.call(protocol.ProgramOutput(self._name))

    def _refuse_foreign(self, program: Path) -> None:
        architecture = self.client.node.object()["status"]["nodeInfo"]["architecture"]
        with program.open("rb") as file:
            system = built_for(file.read(20))
        if system not in (None, f"linux/{architecture}"):
            raise UsageError(
                f"{program} is built for {system}, and the node is linux/{architecture}. "
                f"With Go: CGO_ENABLED=0 GOOS=linux GOARCH={architecture} go build"
            )

    def _root_with(self, paths: list[Path]) -> str:
        """The folder under which the node has these files: none, if it sees the host's own, or else that of copies."""
        files = [file for path in paths for file in [path, *path.rglob("*")] if file.is_file()]
        digests = {file: hashlib.sha256(file.read_bytes()).hexdigest() for file in files}
        if all(self.client.call(protocol.Digest(str(file))) == digest for file, digest in digests.items()):
            return ""
        root = f"{self.client.call(protocol.ProgramFolder(self._name))}/files"
        for file, digest in digests.items():
            if self.client.call(protocol.Digest(f"{root}{file}")) != digest:
                content = file.read_bytes()
                for start in range(0, len(content) or 1, _CHUNK_BYTES):
                    chunk = content[start : start + _CHUNK_BYTES]
                    self.client.call(protocol.Upload(f"{root}{file}", chunk, not start, file.stat().st_mode))
        return root

    def _admin_token(self) -> str:
        """A program has no RBAC of its own, so it gets what it has on every backend: all rights."""
        name, namespace = f"dra-conformance-driver-{self.client.run_id}", "default"
        role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"}
        subjects = [{"kind": "ServiceAccount", "name": name, "namespace": namespace}]
        self._objects.apply(
            [
                kinds.SERVICE_ACCOUNT.new(name, namespace),
                kinds.CLUSTER_ROLE_BINDING.new(name, roleRef=role, subjects=subjects),
            ],
            namespace,
        )
        request = {"spec": {"expirationSeconds": _TOKEN_SECONDS}}
        return str(
            self.client.api.request("POST", f"{kinds.SERVICE_ACCOUNT.path(namespace, name)}/token", request)["status"][
                "token"
            ]
        )
