"""A driver that is a program, run on the node by its agent."""

from functools import partial

from dra_conformance.driver.launch.base import Launcher
from dra_conformance.driver.launch.controllers import CompanionController
from dra_conformance.driver.launch.driver_controller import DriverController
from dra_conformance.driver.launch.ending import Ending, Exited, of_return_code
from dra_conformance.driver.launch.node_programs import NodePrograms
from dra_conformance.driver.launch.objects import InstalledObjects
from dra_conformance.driver.launch.supplies import Supplies
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.driver.profile.model import Companion, Launch
from dra_conformance.errors import UsageError
from dra_conformance.kube import kinds
from dra_conformance.waiting.deadlines import timeout_scale
from node_agent import protocol
from node_agent.protocol import ApiRoute, Registration

_COMPANION_LINES = 15
_TOKEN_SECONDS = 24 * 3600


def grace_seconds() -> float:
    """As a pod has by default."""
    return 30 * timeout_scale()


class ProgramLauncher(Launcher):
    def __init__(self, client: NodeClient, launch: Launch, objects: InstalledObjects) -> None:
        super().__init__(client)
        self._launch, self._objects, self._name = launch, objects, client.first_driver
        self._companions = {f"{self._name}+companion-{n}": one for n, one in enumerate(launch.companions, 1)}
        # Kept, since a sweep starts the program a hundred times.
        self._programs: NodePrograms | None = None

    def copy_on(self, client: NodeClient) -> "ProgramLauncher":
        """For a second instance. The companions of the first serve it too."""
        copy = ProgramLauncher(client, self._launch.model_copy(update={"companions": []}), self._objects)
        copy._name += "+2" * (client.node is self.client.node)
        return copy

    def follow(self, running: Registration) -> None:
        """A companion that is a driver itself changes places with the command."""
        for name, companion in list(self._companions.items()):
            state = self.client.call(protocol.GetProgramState(name))
            if state and state.pid == running.pid and self._launch.command:
                del self._companions[name]
                self._companions[self._name] = Companion(command=self._launch.command, env=self._launch.env)
                self._name, self._launch = name, self._launch.model_copy(update=dict(companion))

    def provide_first(self) -> None:
        Supplies(self.client, self._launch, self._objects).provide_first()

    def install(self) -> None:
        client, command = self.client, self._launch.command
        if command is None:
            labels = [f"--label={name}={value}" for name, value in client.labels.items()]
            client.call(protocol.StartFakeProgram(self._name, [*(self._launch.fake or []), *labels], self.api_route))
            return
        if not client.cluster.dedicated:
            raise UsageError("launch.command is for clusters that the run starts. Here, use manifests or helm.")
        self._provide_programs(command)
        for name, companion in self._companions.items():
            state = client.call(protocol.GetProgramState(name))
            if state is None or state.exit_code:
                self._start(name, companion.command, companion.env, None)
        self._start(self._name, command, self._launch.env, self.api_route)

    def uninstall(self, *, for_good: bool) -> None:
        for name in (self._name, *self._companions):
            self.client.call(protocol.StopProgram(name, False, grace_seconds()))
            if for_good:
                self.client.call(protocol.RemoveProgram(name))
        if for_good:
            self._programs = None
            if self._launch.fake is not None:
                self.client.call(protocol.RemoveFake(self.client.first_driver))

    def reroute(self, route: ApiRoute | None) -> None:
        self.client.call(protocol.StopProgram(self._name, False, grace_seconds()))
        self.api_route = route
        self.install()

    def stop(self, running: Registration, *, kill: bool) -> None:
        self.client.call(protocol.StopProgram(self._name, kill, grace_seconds()))

    def revive(self, last: Registration | None) -> None:
        self.install()

    def exit_report(self) -> Ending | None:
        return self._ending(self._name)

    def controllers(self) -> list[DriverController]:
        if self._launch.command:
            self._provide_programs(self._launch.command)
        return [
            CompanionController(self.client, name, partial(self._start, name, companion.command, companion.env))
            for name, companion in self._companions.items()
            if self._ending(name) is None
        ]

    def companion_report(self) -> str | None:
        for name, companion in self._companions.items():
            # One that only sets something up ends well.
            if (ending := self._ending(name)) not in (None, Exited(0)):
                tail = self.client.call(protocol.ProgramOutput(name)).splitlines()[-_COMPANION_LINES:]
                return "\n".join([f"The driver's companion {companion.command[0]} {ending}. Its output:", *tail])
        return None

    def output(self) -> str:
        return self.client.call(protocol.ProgramOutput(self._name))

    def companion_output(self) -> str:
        outputs = {name: self.client.call(protocol.ProgramOutput(name)) for name in self._companions}
        return "".join(f"==> companion {self._companions[name].command[0]}\n{text}\n" for name, text in outputs.items())

    def _provide_programs(self, command: list[str]) -> None:
        if self._programs is None:
            commands = [command, *(one.command for one in self._companions.values())]
            self._programs = NodePrograms(self.client, self._name, commands, self._launch.files)

    def _ending(self, name: str) -> Ending | None:
        state = self.client.call(protocol.GetProgramState(name))
        code = state.exit_code if state else None
        return None if code is None else of_return_code(code)

    def _start(self, name: str, command: list[str], environment: dict[str, str], route: ApiRoute | None) -> None:
        client, programs = self.client, self._programs
        assert programs is not None
        client.call(
            protocol.StartProgram(
                name=name,
                command=programs.on_node(command),
                environment=environment,
                folder=programs.folder,
                token=None if client.cluster.capabilities.agent_has_kubeconfig else self._admin_token(),
                api_route=route,
            )
        )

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
