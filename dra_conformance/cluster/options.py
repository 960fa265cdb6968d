"""The user's choice of cluster, as the commands and the pytest options both give it."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from dra_conformance.errors import UsageError
from dra_conformance.text import suggestion

BACKENDS = ("auto", "native", "kind", "existing")
TIMEOUT_SCALE_VARIABLE = "DRA_CONFORMANCE_TIMEOUT_SCALE"
KUBELET_ROOT_VARIABLE = "DRA_CONFORMANCE_KUBELET_ROOT_DIR"
STOCK_KUBELET_ROOT = "/var/lib/kubelet"
_FOLDER = re.compile(r"(/(?!\.\.(/|$))[\w.+@-]+)+/?", re.ASCII)

# For `--NAME` on the commands and `--dra-NAME` on pytest.
HELP = {
    "backend": "auto (the default), native, kind or existing.",
    "kubernetes": "A version such as 1.37, 1.38.0-rc.0 or latest, or a folder of your own binaries to lay over one.",
    "feature": "Of the conformance suite, only the checks of this feature, or of `core`. Repeat it for more.",
    "feature-gates": "Gates to set over those that the suites turn on.",
    "stock": "Leave the feature gates, and for a driver the kubelet's timing, as a production cluster has them.",
    "cluster": "Use this cluster, kept by `cluster up`, for every check that it can serve.",
    "timeout-scale": "Multiply every deadline, for a slow machine.",
    "sudo": "native: start the cluster through sudo. Caches and reports stay yours.",
    "node-image": "kind: the node image to use in place of the published one.",
    "image-registry": "kind, existing: pull the agent's and the workloads' images from this registry.",
    "kubeconfig": "existing: the cluster's kubeconfig.",
    "context": "existing: the context to use in place of the kubeconfig's current one.",
    "node": "existing: a node that checks may use. Repeat it for more.",
    "kubelet-root-dir": f"existing, native: the --root-dir of the nodes' kubelet, if it is not {STOCK_KUBELET_ROOT}.",
    "allow-disruptive": "existing: also run checks that restart a kubelet, book a node full, or call or kill a driver.",
    "driver": "Put the driver that this profile describes under test.",
    "driver-name": "Put this driver, which is already installed, under test.",
    "device-class": "The class of its devices, if it is not named after the driver.",
    "allow-partial": "Accept a verdict that is only partial.",
    "host-devices": "native: give nodes the host's /dev and a writable /sys, for real hardware.",
    "out": "Where to write the results.",
    "expect-closed": "Fail if this known gap, named by its id or its check's, remains.",
    "slow": "Also run the checks marked slow, and longer sweeps.",
    "details": "List the known gaps, skips and measurements, which the summary otherwise counts.",
    "strict": "Let a failed SHOULD fail the run.",
    "shuffle": "Start the checks in a random order.",
    "seed": "Repeat the random order, or the chaos suite's steps, of the run that printed this seed.",
    "case": "With one check that is a sweep: play only this case, as a finding names it.",
    "steps": "chaos: how many steps to draw, or the very steps to play.",
}


@dataclass(frozen=True)
class ClusterOptions:
    backend: str = "auto"
    kubernetes: str | None = None
    feature_gates: dict[str, bool] = field(default_factory=dict)
    # The name of a cluster kept by `cluster up`.
    kept: str | None = None
    timeout_scale: float = 1.0
    sudo: bool = False
    node_image: str | None = None
    image_registry: str | None = None
    kubeconfig: Path | None = None
    context: str | None = None
    nodes: tuple[str, ...] = ()
    allow_disruptive: bool = False
    host_devices: bool = False
    kubelet_root_dir: str | None = None
    stock: bool = False

    def __post_init__(self) -> None:
        # An unset variable in a script must not stand for the default, which may be a production cluster.
        for name in ("kubernetes", "kept", "node_image", "image_registry", "context"):
            if getattr(self, name) is not None and not getattr(self, name).strip():
                raise UsageError(f"--{'cluster' if name == 'kept' else name.replace('_', '-')} is empty.")
        if not all(map(str.strip, self.nodes)):
            raise UsageError("--node is empty.")
        if self.backend not in BACKENDS:
            choices = ", ".join(BACKENDS)
            raise UsageError(f"--backend takes {choices}; got {self.backend!r}.{suggestion(self.backend, BACKENDS)}")
        if not (math.isfinite(self.timeout_scale) and self.timeout_scale > 0):
            raise UsageError(f"--timeout-scale takes a number above 0; got {self.timeout_scale}.")
        if self.kubelet_root_dir and not _FOLDER.fullmatch(self.kubelet_root_dir):
            raise UsageError(
                "--kubelet-root-dir takes an absolute path on the nodes, of letters, digits and . _ - + @; "
                f"got {self.kubelet_root_dir!r}."
            )
        moved = {"--kubelet-root-dir": self.kubelet_root != STOCK_KUBELET_ROOT}
        for_existing = {"--kubeconfig": self.kubeconfig, "--context": self.context, "--node": self.nodes}
        for_started = {"--kubernetes": self.kubernetes, "--feature-gates": self.feature_gates}
        for_own = {"--stock": self.stock}
        for_kind, for_native = (
            {"--node-image": self.node_image},
            {"--sudo": self.sudo, "--host-devices": self.host_devices},
        )
        if self.backend == "existing":
            _refuse(
                for_started | for_own | for_kind | for_native | {"--cluster": self.kept},
                "has no effect on --backend existing",
            )
            if not self.kubeconfig:
                raise UsageError("--backend existing needs --kubeconfig FILE. The default kubeconfig is never read.")
        else:
            _refuse(for_existing, "goes with --backend existing")
        if self.backend == "native":
            _refuse(for_kind, "goes with --backend kind")
        if self.backend == "kind" or self.node_image:
            _refuse(for_native, "goes with --backend native")
            _refuse(moved, "goes with --backend existing or native")
        if self.kept:
            _refuse(moved | for_own, "does not go with --cluster")
            _refuse(
                {**for_started, **for_kind, "--host-devices": self.host_devices},
                "is fixed by `cluster up`, and does not go with --cluster",
            )

    @property
    def kubelet_root(self) -> str:
        return str(PurePosixPath(self.kubelet_root_dir or STOCK_KUBELET_ROOT))

    @property
    def starts_clusters(self) -> bool:
        return self.backend != "existing"

    def as_flags(self) -> list[str]:
        """The command-line flags that give these options again."""
        values = {
            "backend": self.backend != "auto" and self.backend,
            "kubernetes": self.kubernetes,
            "feature-gates": format_gates(self.feature_gates),
            "cluster": self.kept,
            "timeout-scale": self.timeout_scale != 1 and self.timeout_scale,
            "node-image": self.node_image,
            "image-registry": self.image_registry,
            "kubeconfig": self.kubeconfig,
            "context": self.context,
            "kubelet-root-dir": self.kubelet_root_dir,
        }
        switches = {"sudo": self.sudo, "host-devices": self.host_devices, "allow-disruptive": self.allow_disruptive}
        switches["stock"] = self.stock
        flags = [f"--{name}={value}" for name, value in values.items() if value]
        return flags + [f"--node={node}" for node in self.nodes] + [f"--{name}" for name, on in switches.items() if on]


def parse_gates(text: str) -> dict[str, bool]:
    gates: dict[str, bool] = {}
    for item in filter(None, map(str.strip, text.split(","))):
        found = re.fullmatch(r"([A-Za-z][A-Za-z0-9]*)\s*=\s*((?i:true|false))", item, re.ASCII)
        if not found:
            raise UsageError(f"--feature-gates takes Name=true or Name=false, with commas between; got {item!r}.")
        name, on = found.group(1), found.group(2).lower() == "true"
        if gates.setdefault(name, on) != on:
            raise UsageError(f"--feature-gates sets {name} to both true and false.")
    return gates


def format_gates(gates: dict[str, bool]) -> str:
    return ",".join(f"{name}={str(on).lower()}" for name, on in gates.items())


def _refuse(options: Mapping[str, object], why: str) -> None:
    for flag, value in options.items():
        if value:
            raise UsageError(f"{flag} {why}.")
