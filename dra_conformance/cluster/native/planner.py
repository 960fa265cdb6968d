"""Turns settings into a plan: every component's credentials, configuration and command line."""

import json
import os
import resource
import secrets
import sys
from dataclasses import dataclass, field
from pathlib import Path
from string import Template

import fake_driver
from dra_conformance.catalogue.needs import Settings
from dra_conformance.cluster import audit_log, scheduler_config, workload_image
from dra_conformance.cluster.definitions import read_definition
from dra_conformance.cluster.native import host, plan
from dra_conformance.cluster.pki import Authority
from dra_conformance.cluster.state import ClusterFolder, write_private
from dra_conformance.cluster.toolchain import pins
from dra_conformance.options.values import as_arguments, format_gates
from dra_conformance.paths import data_dir
from dra_conformance.waiting.deadlines import Deadline, timeout_scale

_SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_STOCK_NODE_GRACE_SECONDS = 50
_INNER_SERVER = f"https://{plan.CONTROL_PLANE_ADDRESS}:{plan.API_PORT}"


@dataclass(frozen=True)
class NativeParts:
    """The toolchain, ready to run."""

    binaries: dict[str, Path]
    cni_folder: Path
    image_archive: Path
    gates: dict[str, dict[str, bool]]
    apis: list[str]
    kubelet_root: str
    host_devices: bool = False
    # The user's, by component.
    flags: dict[str, dict[str, str]] = field(default_factory=dict)


class Planner:
    def __init__(
        self, folder: ClusterFolder, parts: NativeParts, settings: Settings, previous: NativeParts | None = None
    ) -> None:
        """`previous` has the minor version before, for a cluster that moves between the two."""
        self._folder, self._parts, self._settings, self._previous = folder, parts, settings, previous
        self._files = folder.path / "config"
        self._files.mkdir(mode=0o700)
        self._authority = Authority(self._files)
        self._admin = self._authority.issue("admin", "dra-conformance", "system:masters")
        self._inner_kubeconfig = self._authority.kubeconfig(
            plan.inner_kubeconfig(folder.path), _INNER_SERVER, self._admin
        )
        of_nodes = self._authority.issue("agent", audit_log.NODE_USER, "system:masters")
        self._agent_kubeconfig = self._authority.kubeconfig(self._files / "agent.kubeconfig", _INNER_SERVER, of_nodes)

    def write_kubeconfig(self, port: int) -> None:
        self._authority.kubeconfig(self._folder.kubeconfig, f"https://127.0.0.1:{port}", self._admin)

    def build(self) -> plan.NativePlan:
        binaries = self._parts.binaries
        # containerd looks for these on PATH, and the folder of one may hold another build of the other.
        (runtime := self._files / "bin").mkdir()
        for name in ("runc", "containerd-shim-runc-v2"):
            (runtime / name).symlink_to(binaries[name])
        # The package that was imported here is the one to run there, however it was installed.
        sources = [str(Path(fake_driver.__file__).parents[1]), *filter(None, sys.path)]
        needed = [self._folder.path, self._parts.cni_folder, self._parts.image_archive.parent, Path(sys.prefix)]
        needed += [Path(sys.base_prefix), binaries["runc"].parents[1], *(path.parent for path in binaries.values())]
        needed += [self._previous.binaries["kubelet"].parent] if self._previous else []
        flags = self._control_plane_flags()
        return plan.NativePlan(
            cgroup=f"dra-conformance-{secrets.token_hex(4)}",
            environment={"PATH": f"{runtime}:{_SYSTEM_PATH}"} | host.python_environment(),
            control_plane=_commands(self._parts, flags),
            previous_control_plane=_commands(self._previous, flags) if self._previous else {},
            nodes=[self._node(number) for number in range(1, self._settings.nodes + 1)],
            needed_paths=sorted(
                {os.path.realpath(path) for path in [*map(str, needed), *sources] if os.path.isdir(path)}
            ),
            patience_seconds=Deadline.CLUSTER_START.seconds,
            host_devices=self._parts.host_devices,
            # Under every wait of a check, so that a frozen part is known before it can pass for a finding.
            silence_seconds=Deadline.API_CALL.seconds * 2 / 3,
        )

    def _control_plane_flags(self) -> dict[str, dict[str, object]]:
        hosts = (
            "127.0.0.1",
            plan.CONTROL_PLANE_ADDRESS,
            plan.API_SERVICE_ADDRESS,
            "localhost",
            "kubernetes.default.svc",
        )
        certificate, key = self._authority.issue("apiserver", "kube-apiserver", hosts=hosts)
        token_key = self._authority.signing_key("service-accounts")
        audit_policy = write_private(self._files / "audit-policy.yaml", audit_log.policy())
        # Made here, so that it is the user's and not root's.
        audit_file = write_private(plan.audit_log_file(self._folder.path), "")
        defined = read_definition("native/control-plane.yaml")
        of_this_cluster: dict[str, dict[str, object]] = {
            "etcd": {"data-dir": plan.scratch(self._folder.path) / "etcd"},
            "kube-apiserver": {
                "advertise-address": plan.CONTROL_PLANE_ADDRESS,
                "secure-port": plan.API_PORT,
                "service-cluster-ip-range": plan.SERVICE_RANGE,
                "tls-cert-file": certificate,
                "tls-private-key-file": key,
                "client-ca-file": self._authority.certificate,
                "kubelet-certificate-authority": self._authority.certificate,
                "kubelet-client-certificate": self._admin[0],
                "kubelet-client-key": self._admin[1],
                "service-account-key-file": token_key,
                "service-account-signing-key-file": token_key,
                **audit_log.api_server_flags(audit_policy, audit_file),
            },
            "kube-scheduler": {"kubeconfig": self._inner_kubeconfig},
            "kube-controller-manager": {
                "kubeconfig": self._inner_kubeconfig,
                "node-monitor-grace-period": f"{_STOCK_NODE_GRACE_SECONDS * max(1, timeout_scale()):g}s",
                "root-ca-file": self._authority.certificate,
                "service-account-private-key-file": token_key,
                "flex-volume-plugin-dir": plan.scratch(self._folder.path) / "flex-volumes",
            },
        }
        merged = {name: defined[name] | own | self._parts.flags.get(name, {}) for name, own in of_this_cluster.items()}
        if self._settings.pod_gc_threshold is not None:
            merged["kube-controller-manager"]["terminated-pod-gc-threshold"] = self._settings.pod_gc_threshold
        if seconds := self._settings.binding_timeout:
            config = scheduler_config.with_binding_timeout(seconds, str(self._inner_kubeconfig))
            merged["kube-scheduler"]["config"] = write_private(self._files / "scheduler.json", config)
        return merged

    def _node(self, number: int) -> plan.NodePlan:
        name, address, pod_range = f"node-{number}", f"10.200.0.{10 + number}", f"10.244.{number}.0/24"
        identity = self._authority.issue(name, f"system:node:{name}", "system:nodes", hosts=(name, address))
        kubelet_flags: dict[str, object] = {
            "config": self._kubelet_config(name, identity),
            "kubeconfig": self._authority.kubeconfig(self._files / f"{name}.kubeconfig", _INNER_SERVER, identity),
            "node-ip": address,
            "root-dir": self._parts.kubelet_root,
            "v": 2,
            **self._parts.flags.get("kubelet", {}),
        }
        containerd = self._parts.binaries["containerd"]
        ctr = [str(containerd.with_name("ctr")), "--namespace=k8s.io"]
        # Without it, an archive that lists several platforms must hold the layers of others too.
        platform = f"--platform=linux/{pins.go_architecture()}"
        return plan.NodePlan(
            name=name,
            address=address,
            pod_range=pod_range,
            containerd=[str(containerd), f"--config={self._containerd_config(name, pod_range)}"],
            import_image=[*ctr, "images", "import", "--local", platform, str(self._parts.image_archive)],
            kubelet=_command(self._parts, "kubelet", kubelet_flags),
            previous_kubelet=_command(self._previous, "kubelet", kubelet_flags) if self._previous else [],
            agent_environment={
                "NODE_NAME": name,
                "KUBELET_ROOT": self._parts.kubelet_root,
                "KUBECONFIG": str(self._agent_kubeconfig),
            },
        )

    def _kubelet_config(self, node: str, identity: tuple[Path, Path]) -> Path:
        config = read_definition("native/kubelet.yaml")
        config["authentication"]["x509"] = {"clientCAFile": str(self._authority.certificate)}
        config["clusterDNS"], config["clusterDomain"] = [plan.CONTROL_PLANE_ADDRESS], plan.CLUSTER_DOMAIN
        config["tlsCertFile"], config["tlsPrivateKeyFile"] = map(str, identity)
        # Raising the hard limit takes CAP_SYS_RESOURCE, which containers often lack.
        config["maxOpenFiles"] = min(1_000_000, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
        # A device plugin's devices reach the scheduler with the node's status. The period is also the time limit
        # of each update, so a slow machine needs more than 1 s, up to the stock 10.
        config["nodeStatusUpdateFrequency"] = f"{min(max(1, timeout_scale()), 10):g}s"
        if self._settings.stock_sync:
            del config["syncFrequency"], config["nodeStatusUpdateFrequency"]
        return write_private(self._files / f"{node}-kubelet.json", json.dumps(config))

    def _containerd_config(self, node: str, pod_range: str) -> Path:
        networks = self._files / f"{node}-cni"
        networks.mkdir(mode=0o700)
        values = {"cni_plugins": self._parts.cni_folder, "cni_networks": networks, "image": workload_image.NAME}
        write_private(networks / "pods.conflist", _fill("pods.conflist", {"pod_range": pod_range}))
        return write_private(self._files / f"{node}-containerd.toml", _fill("containerd.toml", values))


def _commands(parts: NativeParts, flags: dict[str, dict[str, object]]) -> dict[str, list[str]]:
    return {name: _command(parts, name, own) for name, own in flags.items()}


def _command(parts: NativeParts, name: str, flags: dict[str, object]) -> list[str]:
    if name == "kube-apiserver":
        served = [*(f"{api}=true" for api in parts.apis), str(flags.get("runtime-config", ""))]
        flags = flags | {"runtime-config": ",".join(filter(None, served))}
    if gates := parts.gates.get(name):
        flags = flags | {"feature-gates": format_gates(gates)}
    return [str(parts.binaries[name]), *as_arguments(flags)]


def _fill(template: str, values: dict[str, object]) -> str:
    # A JSON string is also a TOML string.
    quoted = {name: json.dumps(str(value), ensure_ascii=False) for name, value in values.items()}
    return Template((data_dir("clusters") / "native" / template).read_text()).substitute(quoted)
