"""Starts kind clusters."""

import re
import secrets
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import msgspec
from packaging.version import Version

from dra_conformance.catalogue.needs import Needs, Settings
from dra_conformance.cluster import agent_image, audit_log, capacity, concurrency, refused_flags, versions
from dra_conformance.cluster.agent_pod import AgentPods
from dra_conformance.cluster.base import Backend, Cluster
from dra_conformance.cluster.handle import Handle
from dra_conformance.cluster.janitor import command_for, launch
from dra_conformance.cluster.kind import definition, engine, janitor, logs, node_image, packages, plan
from dra_conformance.cluster.kind.cluster import KindCluster, load_image
from dra_conformance.cluster.node import node_is_ready
from dra_conformance.cluster.state import ClusterFolder, write_private
from dra_conformance.cluster.toolchain import cache, kubernetes, programs, releases
from dra_conformance.errors import HarnessError, UsageError
from dra_conformance.kube import kinds
from dra_conformance.kube.api import Api
from dra_conformance.options.table import ClusterOptions
from dra_conformance.options.values import by_component, format_gates
from dra_conformance.text import tail
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import harness_duty, wait_for

_API_PORT = "6443"
_LOG_READING_SECONDS = 3


class KindBackend(Backend):
    name = "kind"
    idle_seconds = 30

    def __init__(self, options: ClusterOptions, run_id: str) -> None:
        super().__init__(options, run_id)
        self.most_clusters = concurrency.kind_clusters(concurrency.usable())
        self.most_nodes = self.most_clusters + 1
        self.most_in_all = self.most_clusters + 1

    def obstacles(self) -> list[str]:
        # A mistake in the options is reported before anything about the machine.
        self._choice = node_image.read_choice(self.options.kubernetes, self.options.node_image)
        self._agent_image = agent_image.name(self.options.image_registry)
        self._names_patch = kubernetes.names_one_release(self.options.kubernetes or "")
        self._wanted_image = self.options.node_image or node_image.published(self._choice.release)
        try:
            self._engine = engine.find()
            self._engine_info = self._engine.info()
        except engine.EngineError as error:
            return [str(error)]
        return self._engine_info.obstacles()

    def notes(self) -> list[str]:
        at_hand = node_image.at_hand(self._engine, self._choice.release, self._wanted_image, or_built=True)
        to_pull = f"{self._wanted_image}, which the first run must be able to pull"
        info = self._engine_info
        return [f"engine: {info.describe()}", f"node image: {at_hand or to_pull}", *info.limits()]

    def room(self) -> capacity.Room | None:
        if sys.platform == "linux":
            return capacity.of_this_machine()
        # The limits are those of the engine's virtual machine, which only a container can read.
        image = node_image.at_hand(self._engine, self._choice.release, self._wanted_image, or_built=True)
        return capacity.of_virtual_machine(partial(self._engine.run_in_image, image, "cat")) if image else None

    def prepare(self) -> None:
        self._image = node_image.obtain(
            self._engine, self._choice, self._wanted_image, or_built=not self.options.node_image
        )
        if self._names_patch:
            self._image = node_image.with_release(self._engine, self._image, self._choice.release)
        self._gates = self._choice.gates(self._image.version, self.options.feature_gates, stock=self.options.stock)
        self._features = versions.features_with(self._image.version, self._gates)
        gates = self._gates
        if versions.newer_than_table(self._image.version):
            known = node_image.gates_known_to(self._engine, self._image)
            gates = versions.without_dropped(gates, self.options.feature_gates, known)
        self.offer = self._image.version, self._features
        self._parts = definition.KindParts(
            gates=node_image.gates_by_component(self._engine, self._image, self._choice, gates),
            apis=versions.apis_for(self._image.version, self._gates),
            own_binaries=self._image.replaced,
            from_recipe=self._image.from_recipe,
            flags=by_component(self.options.component_flags),
        )
        node_image.try_out(self._engine, self._image, self._parts.flags)
        if self.options.feature_gates and (
            refused := node_image.refused_gate(self._engine, self._image, format_gates(self._parts.gates["kubelet"]))
        ):
            raise UsageError(f"Kubernetes {self._image.version} refuses --feature-gates: {refused}")
        self._own_binaries = self._choice.own_hashes()
        self._kind = _kind_program(packages.kind_for(self._image.version, self._engine_info))
        architecture = (self._engine.inspect_image(self._image.name) or {}).get("Architecture")
        self._agent_image = agent_image.name(self.options.image_registry, architecture)
        self._agent_archive = None if self.options.image_registry else self._build_agent(architecture)

    def _build_agent(self, architecture: str | None) -> Path:
        if not agent_image.obstacles(architecture):
            return agent_image.archive(architecture=architecture)

        def build(folder: Path) -> None:
            print(f"Building {self._agent_image} with {self._engine.program}", file=sys.stderr)
            image = agent_image.build_with_engine([self._engine.program], architecture=architecture)
            self._engine.save(image, folder / "image.tar")

        return cache.ensure(f"agent-built-{self._agent_image.rpartition(':')[2]}", build) / "image.tar"

    def start(self, folder: ClusterFolder, settings: Settings) -> Handle:
        began = time.monotonic()
        image = node_image.with_files(self._engine, self._image.name, definition.node_files(settings))
        cluster = plan.KindPlan(f"dra-{secrets.token_hex(4)}", self._engine, str(self._kind), image, settings.nodes)
        write_private(plan.config_file(folder), definition.render(settings, self._parts))
        folder.publish(plan.plan_file(folder), msgspec.json.encode(cluster).decode())
        launch(folder, command_for(janitor.__name__, folder))
        _await(folder, "kind to create the cluster", self._creation(folder, cluster), Deadline.KIND_CREATE)
        logs.keep_over_reboots(cluster)
        for worker in cluster.workers:
            self._engine.lift_task_limit(worker)
        with closing(Api(folder.kubeconfig, diagnose=folder.failure)) as api:
            agents = self._start_agents(api, cluster)
            _await(folder, "Ready nodes", lambda: all(node_is_ready(api.get(kinds.NODE, n)) for n in cluster.workers))
            _await(folder, "the controllers", lambda: api.get(kinds.SERVICE_ACCOUNT, "default", "default"))
            # A system pod that came later would take room that an accounting check has already counted.
            _await(folder, "system pods to be placed", lambda: not api.all(kinds.POD, fields="spec.nodeName="))
            version = api.request("GET", "/version")["gitVersion"]
            runtime = api.all(kinds.NODE)[0]["status"]["nodeInfo"]["containerRuntimeVersion"]
        asked = {"node_image": self.options.node_image, "image_registry": self.options.image_registry}
        return Handle(
            backend=self.name,
            folder=str(folder.path),
            kubeconfig=str(folder.kubeconfig),
            settings=settings,
            nodes=cluster.workers,
            kubernetes=version,
            commit=self._choice.commit,
            asked_kubernetes=self._choice.as_option() if self._choice.own else self.options.kubernetes,
            asked_gates=self.options.feature_gates,
            component_flags=self.options.component_flags,
            own_binaries=self._own_binaries,
            features={feature: needed.api for feature, needed in self._features.items()},
            workload_image=self._agent_image,
            start_seconds=time.monotonic() - began,
            gates=self._gates,
            components={
                "containerd": re.sub(r"^\w+://v?([\d.]+).*", r"\1", runtime),
                "runc": self._engine.run("exec", cluster.workers[0], "runc", "--version").split()[2],
                "engine": self._engine_info.describe(),
                "kind": programs.version_of(Path(cluster.kind), "version") or "",
                "node image": self._image.base,
            },
            details={"agent_namespace": agents.namespace} | {name: value for name, value in asked.items() if value},
        )

    def _creation(self, folder: ClusterFolder, cluster: plan.KindPlan) -> Callable[[], bool]:
        """kubeadm would wait minutes for a component that refuses a flag, so their logs are read meanwhile."""
        last_read = time.monotonic()

        def is_created() -> bool:
            nonlocal last_read
            if (done := plan.created_file(folder).exists()) or time.monotonic() > last_read + _LOG_READING_SECONDS:
                for component, flags in self._parts.flags.items():
                    refused_flags.raise_if_in(logs.of_component(cluster, component), component, flags)
                last_read = time.monotonic()
            return done

        return is_created

    def _start_agents(self, api: Api, cluster: plan.KindPlan) -> AgentPods:
        if self._agent_archive:
            load_image(self._engine, cluster.workers, self._agent_archive)
        agents = AgentPods(api, audit_log.AGENTS_OF_KIND)
        # Not by the service's address, which a node that has rebooted lacks until kube-proxy is back.
        server = {"KUBERNETES_SERVICE_HOST": cluster.control_plane, "KUBERNETES_SERVICE_PORT": _API_PORT}
        agents.deploy(cluster.workers, self._agent_image, self._image.version, server)
        agents.wait_until_running(cluster.workers)
        return agents

    @classmethod
    def sweep(cls, folder: ClusterFolder) -> None:
        janitor.sweep(folder)

    @classmethod
    def attach(cls, handle: Handle, needs: Needs) -> Cluster:
        return KindCluster(handle, needs)


def _kind_program(release: Version) -> Path:
    if cached := releases.cached(releases.KIND, release):
        return cached / "kind"
    found = shutil.which("kind")
    version = programs.version_of(Path(found), "version") if found else None
    if found and version and Version(version) >= release:
        return Path(found).absolute()
    return releases.obtain(releases.KIND, release) / "kind"


def _await(
    folder: ClusterFolder, what: str, done: Callable[[], object], deadline: Deadline = Deadline.CLUSTER_START
) -> None:
    def look() -> object:
        if failure := folder.failure():
            raise HarnessError(f"The cluster did not start: {failure}")
        if not folder.janitor.held():
            raise HarnessError(f"The cluster's janitor ended. {tail(folder.janitor_log)}")
        return done()

    with harness_duty():
        wait_for(what, look, deadline=deadline, describe=lambda _: tail(folder.logs / "kind.log", 4))
