"""Starts native clusters."""

import os
import re
import subprocess
import time
from collections.abc import Callable
from dataclasses import replace

import msgspec

from dra_conformance.catalogue.needs import Needs, Settings
from dra_conformance.cluster import capacity, concurrency, refused_flags, versions, workload_image
from dra_conformance.cluster.base import Backend, Cluster
from dra_conformance.cluster.handle import Handle
from dra_conformance.cluster.janitor import launch
from dra_conformance.cluster.native import host, plan
from dra_conformance.cluster.native.cluster import NativeCluster
from dra_conformance.cluster.native.planner import NativeParts, Planner
from dra_conformance.cluster.node import node_is_ready
from dra_conformance.cluster.state import ClusterFolder, write_private
from dra_conformance.cluster.toolchain import kubernetes, node_parts, releases
from dra_conformance.errors import HarnessError, UsageError
from dra_conformance.kube import kinds
from dra_conformance.kube.api import Api, ApiError
from dra_conformance.options.table import ClusterOptions
from dra_conformance.options.values import by_component
from dra_conformance.skips import CannotApply, SkipKind
from dra_conformance.text import tail
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import harness_duty, wait_for

_JANITOR = "dra_conformance.cluster.native.janitor"
_REFUSED_GATE = re.compile(r"unrecognized feature gate: \w+|cannot set feature gate [^\n\"]+")


class NativeBackend(Backend):
    name = "native"

    def __init__(self, options: ClusterOptions, run_id: str) -> None:
        super().__init__(options, run_id)
        self.most_clusters = self.most_nodes = concurrency.native_clusters(concurrency.usable())

    def obstacles(self) -> list[str]:
        # A mistake in the options is reported before anything about the machine.
        kubernetes.choose(self.options.kubernetes)
        for project in node_parts.ALL:
            node_parts.named(project)
        return host.obstacles(self.options.sudo) + node_parts.obstacles()

    def room(self) -> capacity.Room:
        return capacity.of_this_machine(host.instances_held_by_root(self.options.sudo))

    def prepare(self) -> None:
        if host.needs_sudo(self.options.sudo):
            host.ask_for_sudo()
            host.keep_sudo_ticket()
        self.fetch()

    def fetch(self) -> None:
        """Fill the cache. This needs no privilege."""
        self._choice = kubernetes.choose(self.options.kubernetes)
        found = node_parts.for_this_machine(node_parts.ALL)
        self._program_versions = {project.name: part.version for project, part in found.items() if part.version}
        binaries = self._choice.binaries() | {
            name: part.folder / name for project, part in found.items() for name in project.programs
        }
        flags = by_component(self.options.component_flags)
        refused_flags.try_out(flags, binaries)
        self._own_binaries = self._choice.own_hashes()
        self._version = self._choice.version()
        self._gates = self._choice.gates(self._version, self.options.feature_gates, stock=self.options.stock)
        self._features = versions.features_with(self._version, self._gates)
        gates = self._gates
        if versions.newer_than_table(self._version):
            gates = versions.without_dropped(gates, self.options.feature_gates, kubernetes.gates_known_to(self._choice))
        self.offer = self._version, self._features
        self._parts = NativeParts(
            binaries=binaries,
            cni_folder=found[releases.CNI].folder,
            image_archive=workload_image.archive(binaries["busybox"]),
            gates=kubernetes.gates_by_component(gates, self._choice),
            flags=flags,
            apis=versions.apis_for(self._version, self._gates),
            host_devices=self.options.host_devices,
            kubelet_root=self.options.kubelet_root,
        )

    def settings_for(self, needs: Needs) -> Settings:
        if needs.upgrades and not kubernetes.release_before(self._version):
            raise CannotApply(
                SkipKind.NOT_IN_VERSION, f"no minor version before {self._version} has resource.k8s.io/v1"
            )
        return super().settings_for(needs)

    def _parts_of_previous_minor(self) -> NativeParts:
        choice = kubernetes.Choice(kubernetes.release_before(self._version) or self._choice.release)
        version = choice.version()
        known = kubernetes.gates_known_to(choice)
        asked = {gate: on for gate, on in self.options.feature_gates.items() if gate in known}
        gates = versions.gates_for(version, asked, stock=self.options.stock)
        return replace(
            self._parts,
            binaries=self._parts.binaries | choice.binaries(),
            gates=kubernetes.gates_by_component(gates, choice),
            apis=versions.apis_for(version, gates),
        )

    def start(self, folder: ClusterFolder, settings: Settings) -> Handle:
        began = time.monotonic()
        planner = Planner(folder, self._parts, settings, self._parts_of_previous_minor() if settings.upgrades else None)
        cluster_plan = planner.build()
        nodes = [node.name for node in cluster_plan.nodes]
        write_private(plan.plan_file(folder.path), msgspec.json.encode(cluster_plan))
        _launch_janitor(folder)
        self._await(folder, "the cluster's port", plan.port_file(folder.path).exists)
        planner.write_kubeconfig(int(plan.port_file(folder.path).read_text()))
        api = Api(folder.kubeconfig, diagnose=folder.failure)
        try:
            self._await(folder, "the control plane", plan.control_plane_socket(folder.path).exists)
            self._await(folder, "Ready nodes", lambda: sum(map(node_is_ready, api.all(kinds.NODE))) == len(nodes))
            self._await(folder, "the controllers", lambda: api.get(kinds.SERVICE_ACCOUNT, "default", "default"))
            version = api.request("GET", "/version")["gitVersion"]
        finally:
            api.close()
        return Handle(
            backend=self.name,
            folder=str(folder.path),
            kubeconfig=str(folder.kubeconfig),
            settings=settings,
            nodes=nodes,
            kubernetes=version,
            commit=self._choice.commit,
            asked_kubernetes=self._choice.as_option(),
            asked_gates=self.options.feature_gates,
            component_flags=self.options.component_flags,
            own_binaries=self._own_binaries,
            features={feature: needed.api for feature, needed in self._features.items()},
            workload_image=workload_image.NAME,
            kubelet_root=self.options.kubelet_root,
            start_seconds=time.monotonic() - began,
            gates=self._gates,
            components=self._program_versions,
            details=({"kubectl": str(kubectl)} if (kubectl := self._parts.binaries.get("kubectl")) else {})
            | ({"sudo": "true"} if host.needs_sudo(self.options.sudo) else {}),
        )

    def _await(self, folder: ClusterFolder, what: str, done: Callable[[], object]) -> None:
        def look() -> object:
            try:
                return folder.failure() or not folder.janitor.held() or done()
            except HarnessError as error:
                # A server that is still starting on a slow machine may time a request out.
                if not folder.failure() and not (isinstance(error, ApiError) and error.status >= 500):
                    raise
                return folder.failure()

        def last_words(_: object) -> str:
            return "".join(f"\n{log.stem}: {tail(log, 2)}" for log in sorted(folder.logs.glob("*.log")))

        with harness_duty():
            wait_for(what, look, deadline=Deadline.CLUSTER_START, describe=last_words)
        if failure := folder.failure():
            logs = "".join(tail(log, 2000) for log in folder.logs.glob("*kube*.log"))
            if self.options.feature_gates and (refused := _REFUSED_GATE.search(logs)):
                raise UsageError(f"Kubernetes {self._version} refuses --feature-gates: {refused.group()}")
            for component, flags in self._parts.flags.items():
                said = "\n".join(tail(log, 2000) for log in folder.logs.glob(f"*{component}.log"))
                refused_flags.raise_if_in(said, component, flags)
            raise HarnessError(f"The cluster did not start: {failure}")
        if not folder.janitor.held():
            raise HarnessError(f"The cluster's janitor ended. {tail(folder.janitor_log)}")

    @classmethod
    def sweep(cls, folder: ClusterFolder) -> None:
        from dra_conformance.cluster.native import janitor

        if not janitor.has_left_cgroups(folder):
            folder.remove()
            return
        if os.geteuid() != 0:
            host.ask_for_sudo()
        command = host.as_root(plan.python_module(_JANITOR, "sweep", folder.path))
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            raise HarnessError(done.stderr.strip().rpartition("\n")[2])

    @classmethod
    def attach(cls, handle: Handle, needs: Needs) -> Cluster:
        return NativeCluster(handle, needs)


def _launch_janitor(folder: ClusterFolder) -> None:
    is_root = os.geteuid() == 0
    command = plan.python_module(_JANITOR, "keep" if is_root else "detach", folder.path)
    # sudo needs the caller's terminal, so under it the janitor leaves the session by itself.
    launch(folder, host.as_root(host.in_delegated_cgroup(command)), new_session=is_root)
