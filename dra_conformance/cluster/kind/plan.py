"""What every process of a kind cluster knows of it, kept in the cluster's folder."""

from pathlib import Path

import msgspec

from dra_conformance.cluster.kind.engine import Engine
from dra_conformance.cluster.state import ClusterFolder, Lock


class KindPlan(msgspec.Struct, frozen=True):
    # Random, so that no cluster of the user's or of another run is ever reused or deleted. Its network has it too.
    name: str
    engine: Engine
    kind: str
    image: str
    nodes: int

    @property
    def control_plane(self) -> str:
        return f"{self.name}-control-plane"

    @property
    def workers(self) -> list[str]:
        """kind names containers, and their nodes, this way."""
        return [f"{self.name}-worker{number if number > 1 else ''}" for number in range(1, self.nodes + 1)]

    @property
    def containers(self) -> list[str]:
        return [self.control_plane, *self.workers]


def plan_file(folder: ClusterFolder) -> Path:
    return folder.path / "plan.json"


def config_file(folder: ClusterFolder) -> Path:
    return folder.path / "kind.yaml"


def created_file(folder: ClusterFolder) -> Path:
    return folder.path / "created"


def logs_saved_file(folder: ClusterFolder) -> Path:
    return folder.path / "logs-saved"


def reboot_lock(folder: ClusterFolder, node: str) -> Lock:
    """Held while the node's container is meant to be down."""
    return Lock(folder.path / f"{node}.reboot")


def address_lock(folder: ClusterFolder) -> Lock:
    """Held while any node is down. A container starts with the lowest free address, so two might swap theirs."""
    return Lock(folder.path / "addresses.lock")


def read_plan(folder: ClusterFolder) -> KindPlan:
    return msgspec.json.decode(plan_file(folder).read_bytes(), type=KindPlan)
