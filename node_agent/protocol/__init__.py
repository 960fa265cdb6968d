"""What the harness can ask of a node's agent. Both sides import it, so that mypy sees across the boundary."""

from collections.abc import Callable
from typing import Any, Generic, Literal, Self, TypeVar, get_args

import msgspec

from node_agent.protocol.fault import Fault
from node_agent.protocol.go import GoReading
from node_agent.protocol.traced import TracedCall
from node_common.calls import Call
from node_common.script import Script, TapAction

Reply = TypeVar("Reply")


class Request(msgspec.Struct, Generic[Reply], frozen=True):
    """Its parameter is the type of the reply."""

    @property
    def own_seconds(self) -> float:
        """How long it may rightly keep the agent busy. The transport waits that much longer."""
        return 0

    @classmethod
    def reply_type(cls) -> Any:
        return get_args(vars(cls)["__orig_bases__"][0])[0]

    @classmethod
    def handled_by(cls, handler: Callable[[Self], Reply]) -> tuple[str, Callable[..., Any]]:
        """A name and a method for `rpc.serve`. Only a method can tie both the request's type and the reply's."""
        return cls.__name__, lambda **fields: msgspec.to_builtins(handler(msgspec.convert(fields, cls)))


# The node


class Clock(Request[float], frozen=True):
    pass


class Cores(Request[list[int]], frozen=True):
    pass


class HasCpuset(Request[bool], frozen=True):
    """Whether the node's cgroups can confine a container to some cores."""


class Uptime(msgspec.Struct, frozen=True):
    """Opaque marks. Each changes when the node, or its kubelet, starts anew."""

    node: str
    kubelet: str


class GetUptime(Request[Uptime], frozen=True):
    pass


class CommandResult(msgspec.Struct, frozen=True):
    # None if it did not end in time, and was killed.
    code: int | None
    output: str


class RunCommand(Request[CommandResult], frozen=True):
    """Runs as root in the node's own namespaces, in `folder` if the node has it."""

    command: list[str]
    environment: dict[str, str]
    folder: str
    seconds: float

    @property
    def own_seconds(self) -> float:
        return self.seconds


class KubeletCheckpoint(Request[str], frozen=True):
    pass


class ListedDevice(msgspec.Struct, frozen=True):
    driver: str
    pool: str
    name: str
    share_id: str


class PodResources(Request[list[ListedDevice]], frozen=True):
    method: Literal["List", "Get"]
    namespace: str
    pod: str


class CdiSpecs(Request[dict[str, str]], frozen=True):
    """The text of every spec that the runtime would read, by path."""


class MountedFiles(Request[dict[str, dict[str, str]]], frozen=True):
    """The start of each small regular file at or under the sources: by source, then by the path below it."""

    sources: list[str]


class NodeState(msgspec.Struct, frozen=True):
    # The size of each regular file under the paths that were asked for.
    files: dict[str, int]
    mounts: list[str]
    # Network links, less those whose other end is in another namespace, as a pod's veth is.
    links: list[str]
    # Addresses, routes and rules.
    routing: list[str] = []
    # By path, the value of each sysfs file and sysctl that was asked for, or what kind of file is there.
    traced: dict[str, str] | None = None
    link_settings: dict[str, str] = {}


class GetNodeState(Request[NodeState], frozen=True):
    paths: list[str]
    # Patterns of paths, as that process sees them.
    traced: list[str] = []
    pid: int = 0


class FilesContaining(Request[list[str]], frozen=True):
    paths: list[str]
    text: str


class SaveFiles(Request[None], frozen=True):
    """The agent keeps the content of the files under `paths` in its memory, under that name."""

    name: str
    paths: list[str]


class RestoreSavedFiles(Request[None], frozen=True):
    """Those that were made since are removed. Only for a node that runs nothing else, with the driver down."""

    name: str


class Digest(Request[str | None], frozen=True):
    path: str


class Busybox(Request[bytes], frozen=True):
    """That of the agent's image."""


class Upload(Request[None], frozen=True):
    path: str
    chunk: bytes
    first: bool
    mode: int


class RemoveDeadRegistrations(Request[None], frozen=True):
    pass


# Fake drivers that follow a script


class WriteScript(Request[None], frozen=True):
    script: Script


class StartFake(Request[None], frozen=True):
    name: str


class StopFake(Request[None], frozen=True):
    name: str
    kill: bool


class FakeIsRunning(Request[bool], frozen=True):
    name: str


class FakeCalls(Request[list[Call]], frozen=True):
    name: str


class FakeHoldings(Request[dict[str, list[str]]], frozen=True):
    name: str


class FakeOutput(Request[str], frozen=True):
    name: str


class RemoveFake(Request[None], frozen=True):
    name: str


class HealFakes(Request[None], frozen=True):
    pass


# The driver under test as a program


class ApiRoute(msgspec.Struct, frozen=True):
    """Where a driver finds the API proxy, and the certificate in PEM by which it knows it."""

    host: str
    port: int
    authority: str


class ProgramFolder(Request[str], frozen=True):
    name: str


class StartProgram(Request[None], frozen=True):
    """Here and below, the name of a second instance is the driver's, followed by + and a number."""

    name: str
    command: list[str]
    environment: dict[str, str]
    folder: str
    # The driver's credential, where the agent has no kubeconfig of its own to pass on.
    token: str | None
    api_route: ApiRoute | None = None


class StartFakeProgram(Request[None], frozen=True):
    name: str
    arguments: list[str]
    api_route: ApiRoute | None = None


class StopProgram(Request[None], frozen=True):
    name: str
    kill: bool
    grace_seconds: float

    @property
    def own_seconds(self) -> float:
        return self.grace_seconds


class ProgramState(msgspec.Struct, frozen=True):
    exit_code: int | None
    pid: int = 0


class GetProgramState(Request[ProgramState | None], frozen=True):
    """None if it was not started, or was stopped on request."""

    name: str


class ProgramOutput(Request[str], frozen=True):
    name: str


class RemoveProgram(Request[None], frozen=True):
    name: str


class StartStandIn(Request[CommandResult | None], frozen=True):
    """Starts a program, and again whenever it exits. Tries `ready` for up to `seconds`, and gives its last result."""

    program: StartProgram
    ready: RunCommand | None
    seconds: float

    @property
    def own_seconds(self) -> float:
        return self.seconds


class StandInState(msgspec.Struct, frozen=True):
    # Of each exit since it was first ready.
    exit_codes: list[int]
    # It is no longer started again.
    keeps_exiting: bool


class GetStandInState(Request[StandInState | None], frozen=True):
    name: str


class RemoveStandIn(Request[None], frozen=True):
    name: str


# The driver's sockets and process


class Registration(msgspec.Struct, frozen=True):
    """A registration socket with a process behind it. The fields after `pod` are its answer to GetInfo."""

    socket: str
    pid: int
    since: float
    pod: str | None
    endpoint: str = ""
    type: str = ""
    name: str = ""
    supported_versions: tuple[str, ...] = ()
    # For a program that the agent has started, and for its children, this is the program's pid.
    session: int = 0
    # The runtime's id for it.
    container: str | None = None

    @property
    def dra_versions(self) -> list[str]:
        """Those that the kubelet knows, in the driver's order of preference."""
        known = ("v1.DRAPlugin", "v1beta1.DRAPlugin")
        return [service.removesuffix(".DRAPlugin") for service in self.supported_versions if service in known]


class Registrations(Request[list[Registration]], frozen=True):
    """Those whose file name has `name_part`, oldest first. Only with `get_info` is a call made on them."""

    name_part: str
    get_info: bool
    # For each socket to answer. One that does not is listed with its process's last answer, or with none.
    seconds: float

    @property
    def own_seconds(self) -> float:
        return self.seconds


class IsListening(Request[bool], frozen=True):
    socket: str


class SignalDriver(Request[None], frozen=True):
    """Signals the process that listens on this registration socket."""

    socket: str
    kill: bool


class KillPod(Request[None], frozen=True):
    """Sends SIGKILL to those of the pod's processes that are on this node."""

    uid: str


class Termination(msgspec.Struct, frozen=True):
    ended: bool
    left_socket: bool


class TerminateDriver(Request[Termination], frozen=True):
    """Sends SIGTERM to the process that listens on this registration socket, and waits for it to end."""

    socket: str
    seconds: float

    @property
    def own_seconds(self) -> float:
        return self.seconds


class ProcessFacts(msgspec.Struct, frozen=True):
    age_seconds: float
    # It, or another process of its pod or of its launch command, has a connection to the runtime's NRI socket.
    connected_to_nri: bool
    # As this process would read it.
    boot_id: str


class GetProcessFacts(Request[ProcessFacts | None], frozen=True):
    """None if the process has ended."""

    pid: int


class GoModuleVersion(Request[str | None], frozen=True):
    """Of a dependency of the program that the process runs."""

    pid: int
    module: str


class WatchGoPrograms(Request[dict[int, str]], frozen=True):
    """Those built with -race or -cover. The reply names each process that has had the race detector in the run."""

    run_id: str
    # On a node that runs other people's pods: only programs of the same module as this process's.
    like_pid: int | None


class TakeGoReading(Request[GoReading], frozen=True):
    """What they have told since the last time."""

    # Packages that were first seen meanwhile are of another version, and never count.
    leave_out_new_code: bool


class Usage(msgspec.Struct, frozen=True):
    descriptors: int
    threads: int
    # Also those that have ended and were not waited for.
    children: int
    # Resident and anonymous, in bytes.
    memory: int
    mounts: int
    # Files and folders, with those of its /tmp if it runs in a pod.
    files: int
    state_bytes: int


class GetUsage(Request[Usage | None], frozen=True):
    """None if the process has ended."""

    pid: int
    paths: list[str]


class DraCall(msgspec.Struct, frozen=True):
    method: str
    # Each has a namespace, a name and a uid.
    claims: list[dict[str, str]]
    # Counted from when the connection is up.
    seconds: float
    # It is cancelled as soon as the tracer or the API proxy stalls the driver.
    give_up_at_stall: bool = False
    # In place of the request's.
    endpoint: str | None = None


class DraReply(msgspec.Struct, frozen=True):
    seconds: float
    # The gRPC status, if the call as a whole failed.
    code: str | None = None
    message: str = ""
    # By claim UID, with the field names of the proto.
    claims: dict[str, dict[str, Any]] = {}


class CallDriver(Request[list[DraReply]], frozen=True):
    """Makes the calls all at once, over one connection to each endpoint."""

    endpoint: str
    version: str
    calls: list[DraCall]
    # For a driver that listens to take up the connection. One that does not listen is UNAVAILABLE at once.
    connect_seconds: float = 20

    @property
    def own_seconds(self) -> float:
        return self.connect_seconds + max((call.seconds for call in self.calls), default=0)


class HealthHeard(msgspec.Struct, frozen=True):
    # With the field names of the proto, and in `at` the seconds since the stream opened.
    reports: list[dict[str, Any]]
    code: str
    message: str = ""


class WatchHealth(Request[HealthHeard], frozen=True):
    """Listens until `reports` have come, the stream ends, or the time is up."""

    endpoint: str
    service: str
    reports: int
    seconds: float

    @property
    def own_seconds(self) -> float:
        return self.seconds


# Damage. Each goes into the undo log first, under the `undo_id` that the harness chose.


class DamageFiles(Request[list[str]], frozen=True):
    """Replaces the state files under `paths` with garbage, and returns their paths."""

    undo_id: str
    paths: list[str]


class RemoveCdiSpecs(Request[None], frozen=True):
    """Undoing it restores each spec that is still missing."""

    undo_id: str
    paths: list[str]


class MakeReadOnly(Request[None], frozen=True):
    """This folder of the node becomes read-only in the mount namespace of the process, wherever it is mounted there."""

    undo_id: str
    pid: int
    folder: str


class RunUndoable(Request[CommandResult], frozen=True):
    undo_id: str
    do: RunCommand
    undo: RunCommand

    @property
    def own_seconds(self) -> float:
        return self.do.seconds


class Undo(Request[CommandResult | None], frozen=True):
    """Replays one entry, and drops it unless that failed. The reply is that of its command, if it has one."""

    undo_id: str


class Forget(Request[None], frozen=True):
    """Drops an entry without replaying it."""

    undo_id: str


class UndoAll(Request[None], frozen=True):
    """Replays every entry, newest first. Those that fail stay, and GetUndoLog says why."""


class PendingUndo(msgspec.Struct, frozen=True):
    undo_id: str
    # What replaying it does, in words.
    action: str
    # The longest that its commands may take.
    seconds: float
    # Why the last replay failed, if there was one.
    failure: str | None


class GetUndoLog(Request[list[PendingUndo]], frozen=True):
    """Oldest first."""


class Heartbeat(Request[None], frozen=True):
    """The agent replays the undo log and closes the tap once it has had no request, nor one in hand, for this long."""

    seconds: float


# The tracer


class StartTracer(Request[str | None], frozen=True):
    """On the process behind a DRA plugin's endpoint, until it is undone. The reply says why that is not possible."""

    undo_id: str
    endpoint: str
    fault: Fault | None
    # Its calls on sockets must be seen too.
    for_hardware: bool = False


class TracedCalls(Request[list[TracedCall]], frozen=True):
    """Those that the last tracer saw."""


class ReturnLinks(Request[None], frozen=True):
    """While it is on, a virtual link of the node's comes back from a pod that ends, as a physical one does."""

    on: bool


class RestoreLinkNames(Request[None], frozen=True):
    """Of the links that `ReturnLinks` has seen."""


class EndStall(Request[None], frozen=True):
    """Of the tracer or of the API proxy."""

    after_seconds: float


# The API proxy


class ApiRequest(msgspec.Struct, frozen=True):
    # Its verb and resource.
    name: str
    occurrence: int
    disturbed: bool = False
    # The first word of its User-Agent.
    program: str = ""
    # A watch that goes on from a resourceVersion, and so is not sent the objects as they are.
    resumes: bool = False


class ApiWrite(msgspec.Struct, frozen=True):
    """A request that the API server has carried out, whether or not its reply arrived."""

    name: str
    # Of the object, with no subresource.
    path: str
    manager: str
    # The object's resourceVersion afterwards.
    version: str
    created: bool


class OpenApiProxy(Request[int], frozen=True):
    """The reply is its port."""

    host: str
    certificate_and_key: str
    # Requests go on with the agent's client certificate, if it has one, as a program that it starts would make them.
    as_agent: bool
    notes_writes: bool = False


class SetApiFault(Request[None], frozen=True):
    """It also starts the list of requests anew."""

    fault: Fault | None


class ApiRequests(Request[list[ApiRequest]], frozen=True):
    pass


class TakeApiWrites(Request[list[ApiWrite]], frozen=True):
    """Those since it was last asked."""


class CutWatches(Request[int], frozen=True):
    """The reply is how many there were."""


class SetApiOutage(Request[None], frozen=True):
    away: bool
    # Afterwards no watch can go on where it ended, so informers list again.
    expires_watches: bool = False


class CloseApiProxy(Request[None], frozen=True):
    pass


# The tap

# In a call's `detail`: the driver was serving when the call was passed on, and died without an answer.
KILLED_IN_CALL = "killed in call"


class TapRule(msgspec.Struct, frozen=True):
    id: int
    action: TapAction
    method: str
    # Only calls for this namespace are interfered with: on a shared cluster, others pass through too.
    namespace: str
    times: int | None
    # The part of `kill_after_seconds` at which `kill-in-call` strikes. With None, the tracer does the killing.
    kill_at: float | None = 1


class OpenTap(Request[None], frozen=True):
    registration: Registration
    # How long after a call was passed on `kill-in-call` strikes.
    kill_after_seconds: float


class SetTapRules(Request[None], frozen=True):
    rules: list[TapRule]


class TapCalls(Request[list[Call]], frozen=True):
    pass


class CloseTap(Request[None], frozen=True):
    pass
