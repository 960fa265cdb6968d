"""A running kind cluster, as a check uses it."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from dra_conformance.catalogue.needs import Needs
from dra_conformance.cluster import agent_pod
from dra_conformance.cluster.agent import AgentClient
from dra_conformance.cluster.agent_stream import ProcessStream, StreamTransport
from dra_conformance.cluster.base import Cluster
from dra_conformance.cluster.handle import Handle
from dra_conformance.cluster.kind import definition, logs, plan
from dra_conformance.cluster.kind.control_plane import KindControlPlane
from dra_conformance.cluster.kind.engine import Engine, EngineError
from dra_conformance.cluster.node import Node
from dra_conformance.cluster.state import Lock
from dra_conformance.errors import ClusterDown, HarnessError
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import harness_duty, wait_for

# Runs a command in a running container, past the kubelet. Arguments: a filter on containers, then the command.
_EXEC_IN_CONTAINER = """
export CONTAINERD_NAMESPACE=k8s.io
id=$(ctr containers list --quiet "$1" | grep -Fx "$(ctr tasks list --quiet)" | head -n 1)
[ -n "$id" ] || { echo "its container does not run" >&2; exit 1; }
shift
exec ctr tasks exec --exec-id "relay-$(cat /proc/sys/kernel/random/uuid)" "$id" "$@"
"""
# The published image picks its snapshotter as it boots, to suit the engine's file system. Without --local, containerd 2
# unpacks through its transfer service, which knows the default snapshotter only. Without --platform, an archive that
# lists several platforms must hold the layers of others too.
_IMPORT_IMAGE = r"""
snapshotter=$(sed -n 's/^ *snapshotter = .\([a-z-]*\).*/\1/p' /etc/containerd/config.toml | head -n 1)
exec ctr --namespace=k8s.io images import --local \
    --snapshotter="${snapshotter:-overlayfs}" --platform="linux/$(uname -m)" -
"""
# The first line tells a log with nothing new from no log. Arguments: the file, and the line to start at.
_READ_AUDIT_LOG = '[ ! -e "$1" ] || { echo found; tail -n "+$2" "$1"; }'


def load_image(engine: Engine, nodes: list[str], archive: Path) -> None:
    def load(node: str) -> None:
        command = ["exec", "--interactive", node, "sh", "-c", _IMPORT_IMAGE]
        with archive.open("rb") as content:
            engine.run(*command, stdin=content, deadline=Deadline.CLUSTER_START)

    try:
        with ThreadPoolExecutor() as loading:
            list(loading.map(load, nodes))
    except OSError as error:
        raise HarnessError(f"Cannot read {archive}: {error.strerror}.") from None


class KindNode(Node):
    def __init__(self, cluster: Cluster, name: str, engine: Engine) -> None:
        super().__init__(cluster, name)
        self._engine = engine
        self._down: list[Lock] = []
        self._transport = StreamTransport(self._open_relay)
        self.agent = AgentClient(name, self._transport, cluster.diagnose)

    def connect_agent(self) -> None:
        with self._doing("reach the agent"):
            self._transport.connect(Deadline.NODE_START)

    def close(self) -> None:
        self._transport.close()
        self._expect_to_be_up()

    def _expect_to_be_up(self) -> None:
        while self._down:
            self._down.pop().release()

    def _open_relay(self) -> ProcessStream:
        if failure := self.cluster.diagnose():
            raise ClusterDown(f"The cluster died: {failure}")
        labels = {
            "pod.namespace": self.cluster.handle.details["agent_namespace"],
            "container.name": agent_pod.CONTAINER,
        }
        wanted = ",".join(f'labels."io.kubernetes.{label}"=={value}' for label, value in labels.items())
        script = ["sh", "-c", _EXEC_IN_CONTAINER, "sh", wanted, *agent_pod.RELAY]
        command = [self._engine.program, "exec", "--interactive", self.name, *script]
        return ProcessStream(command, self._engine.environment())

    def _stop_kubelet(self) -> None:
        self._systemctl("stop", "kubelet")

    def _start_kubelet(self) -> None:
        self._systemctl("start", "kubelet")

    def _start_kubelet_that_may_exit(self) -> None:
        self._start_kubelet()

    def _last_line_of_exited_kubelet(self) -> str | None:
        """systemd starts it again and again."""
        with self._doing("look at the kubelet"):
            if (
                self._engine.run("exec", self.name, "systemctl", "show", "--property=NRestarts", "--value", "kubelet")
                == "0"
            ):
                return None
            log = self._engine.run("exec", self.name, "journalctl", "--output=cat", "--lines=300", "--unit=kubelet")
        return next((line for line in reversed(log.splitlines()) if "command failed" in line), log.rpartition("\n")[2])

    def _stop_runtime(self) -> None:
        self._systemctl("stop", "containerd")
        self._transport.close()

    def _start_runtime(self) -> None:
        self._systemctl("start", "containerd")
        self.connect_agent()

    def _power_off(self) -> None:
        """As in a power cut: nothing shuts down. /run is a tmpfs of the container, and /var a volume."""
        self._transport.close()
        self._down = [plan.address_lock(self.cluster.folder), plan.reboot_lock(self.cluster.folder, self.name)]
        for lock in self._down:
            lock.take()
        with self._doing("cut the power"):
            for verb in ("kill", "wait"):
                self._engine.run(verb, self.name, deadline=Deadline.NODE_START)

    def _reboot(self) -> None:
        try:
            if not self._down:
                self._power_off()
            with self._doing("reboot"):
                self._engine.run("start", self.name, deadline=Deadline.NODE_START)
        finally:
            self._expect_to_be_up()
        self._engine.lift_task_limit(self.name)
        self.connect_agent()

    def _systemctl(self, verb: str, unit: str) -> None:
        with self._doing(f"{verb} {unit}"):
            self._engine.run("exec", self.name, "systemctl", verb, unit, deadline=Deadline.NODE_START)

    @contextmanager
    def _doing(self, what: str) -> Iterator[None]:
        try:
            yield
        except (EngineError, OSError) as error:
            raise ClusterDown(f"Cannot {what} on {self.name}: {self.cluster.diagnose() or error}") from None


class KindCluster(Cluster):
    def __init__(self, handle: Handle, needs: Needs) -> None:
        super().__init__(handle, needs)
        self._plan = plan.read_plan(self.folder)
        self.nodes = [KindNode(self, name, self._plan.engine) for name in handle.nodes[: needs.nodes]]
        self.control_plane = KindControlPlane(self, self._plan)

    def load_image(self, archive: Path) -> None:
        load_image(self._plan.engine, self._plan.containers, archive)

    def audit_log(self, after_line: int = 0) -> list[str] | None:
        script = ["sh", "-c", _READ_AUDIT_LOG, "sh", definition.AUDIT_LOG, str(after_line + 1)]
        output = self._plan.engine.run("exec", self._plan.control_plane, *script)
        return output.split("\n")[1:] if output else None

    def logs(self) -> dict[str, str]:
        if not self.folder.failure():
            return logs.read(self._plan)
        with harness_duty():
            wait_for("the janitor to save the logs", plan.logs_saved_file(self.folder).exists)
        return {file.stem: file.read_text(errors="replace") for file in sorted(self.folder.logs.glob("*.log"))}
