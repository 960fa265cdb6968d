"""The table of options. A field is `--NAME` on `run` and `--dra-NAME` on pytest, and reaches every worker."""

import math
import random
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, Self

from dra_conformance.catalogue import capabilities
from dra_conformance.errors import UsageError
from dra_conformance.options import rows
from dra_conformance.options.rows import option
from dra_conformance.options.values import (
    ComponentFlag,
    Shard,
    absolute_kubeconfig,
    format_gates,
    parse_component_flags,
    parse_gates,
    parse_shard,
)
from dra_conformance.text import suggestion

BACKENDS = ("auto", "native", "kind", "existing")
TIMEOUT_SCALE_VARIABLE = "DRA_CONFORMANCE_TIMEOUT_SCALE"
KUBELET_ROOT_VARIABLE = "DRA_CONFORMANCE_KUBELET_ROOT_DIR"
STOCK_KUBELET_ROOT = "/var/lib/kubelet"
_FOLDER = re.compile(r"(/(?!\.\.(/|$))[\w.+@-]+)+/?", re.ASCII)


@dataclass(frozen=True)
class ClusterOptions:
    backend: str = option(
        "auto",
        "auto (the default), native, kind or existing.",
        "NAME",
        more="The choice is printed. `auto` never chooses `existing`.",
        in_cluster_up=True,
        in_rerun=True,
    )
    kubernetes: str | None = option(
        None,
        "A version such as 1.37, 1.38.0-rc.0 or latest; a source to build, as CHECKOUT, CHECKOUT@COMMIT or "
        "upstream's @master; or a folder of your own binaries.",
        "VERSION|SOURCE|DIR",
        more="The default is 1.34.",
        in_cluster_up=True,
        in_rerun=True,
    )
    feature_gates: dict[str, bool] = option(
        dict,
        "Gates to set over those that the suites turn on.",
        "NAME=BOOL,...",
        more="Disabling a gate also disables the gates that depend on it, and skips the checks that need it.",
        read=lambda lists: parse_gates(",".join(lists)),
        write=format_gates,
        in_cluster_up=True,
        in_rerun=True,
    )
    component_flags: tuple[ComponentFlag, ...] = option(
        (),
        "Give a component a flag, such as kube-scheduler:v=5 for its verbosity. Repeat it for more.",
        "COMPONENT:FLAG=VALUE",
        more="The components are `kube-apiserver`, `kube-scheduler`, `kube-controller-manager` and `kubelet`.",
        name="component-flag",
        read=parse_component_flags,
        in_cluster_up=True,
        in_rerun=True,
    )
    stock: bool = option(
        False,
        "Leave the feature gates, and for a driver the kubelet's timing, as a production cluster has them.",
        more="Not with `--cluster` or `existing`.",
        in_rerun=True,
    )
    kept: str | None = option(
        None,
        "Use this cluster, kept by `cluster up`, for every check that it can serve.",
        "NAME",
        more="The run starts new clusters for the other checks.",
        name="cluster",
        in_rerun=True,
    )
    timeout_scale: float = option(
        1.0,
        "Multiply every deadline, for a slow machine.",
        "FACTOR",
        variable=TIMEOUT_SCALE_VARIABLE,
        in_cluster_up=True,
        in_rerun=True,
    )
    sudo: bool = option(
        False,
        "native: start the cluster through sudo. Caches and reports stay yours.",
        in_cluster_up=True,
        in_rerun=True,
    )
    host_devices: bool = option(
        False, "native: give nodes the host's /dev and a writable /sys, for real hardware.", in_rerun=True
    )
    node_image: str | None = option(
        None, "kind: the node image to use in place of the published one.", "IMAGE", in_cluster_up=True, in_rerun=True
    )
    image_registry: str | None = option(
        None,
        "kind, existing: pull the agent's and the workloads' images from this registry.",
        "HOST/PATH",
        in_cluster_up=True,
        in_rerun=True,
    )
    kubeconfig: Path | None = option(
        None,
        "existing: the cluster's kubeconfig.",
        "FILE",
        more="Required there: `$KUBECONFIG` and `~/.kube/config` are never read.",
        read=absolute_kubeconfig,
        in_rerun=True,
    )
    context: str | None = option(
        None, "existing: the context to use in place of the kubeconfig's current one.", "NAME", in_rerun=True
    )
    nodes: tuple[str, ...] = option(
        (),
        "existing: a node that checks may use. Repeat it for more.",
        "NAME",
        more="Its taints are tolerated. A check that needs one node takes the first.",
        name="node",
        in_rerun=True,
    )
    kubelet_root_dir: str | None = option(
        None,
        f"existing, native: the --root-dir of the nodes' kubelet, if it is not {STOCK_KUBELET_ROOT}.",
        "DIR",
        more="On `existing`, give the value that its kubelets use. On `native`, this sets it.",
        variable=KUBELET_ROOT_VARIABLE,
        in_rerun=True,
    )
    allow_disruptive: bool = option(
        False,
        "existing: also run checks that restart a kubelet, book a node full, or call or kill a driver.",
        in_rerun=True,
    )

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
            _refuse({"--component-flag": self.component_flags}, "needs a cluster that the run starts, not `existing`")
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
        return self.backend == "auto" or capabilities.OF_BACKEND[self.backend].starts_clusters

    @property
    def may_call_driver(self) -> bool:
        return self.starts_clusters or self.allow_disruptive

    @property
    def spare_clusters(self) -> bool:
        """A check can lease a second cluster while it holds one."""
        return self.starts_clusters and not (self.kept or self.host_devices)


@dataclass(frozen=True)
class RunOptions(ClusterOptions):
    profile: Path | None = option(
        None, "Put the driver that this profile describes under test.", "PROFILE", name="driver", in_rerun=True
    )
    driver_name: str | None = option(
        None, "Put this driver, which is already installed, under test.", "NAME", in_rerun=True
    )
    device_class: str | None = option(
        None, "The class of its devices, if it is not named after the driver.", "NAME", in_rerun=True
    )
    features: tuple[str, ...] = option(
        (),
        "Of the conformance suite, only the checks of this feature, or of `core`. Repeat it for more.",
        "NAME",
        more="Suites and checks that you also name are added.",
        name="feature",
    )
    quick: bool = option(
        False,
        "Of the conformance suite, run only the checks that find most for their time.",
        more="Suites and checks that you also name are added. Not with `--slow` or `--feature`.",
    )
    slow: bool = option(
        False, "Also run the checks marked slow, and more cases of the sweeps.", more="Naming a slow check runs it too."
    )
    shard: Shard = option(
        Shard(1, 1), "Run only part I of N of the checks. `report` merges the parts.", "I/N", read=parse_shard
    )
    case: str | None = option(
        None, "With one check that is a sweep: run only this case, as a finding names it.", "CASE"
    )
    steps: str | None = option(None, "chaos: how many random steps to run, or a list of steps.", "N|STEP,...")
    worlds: int = option(300, "allocation: how many generated worlds to try.", "N", more="The default is 300.")
    strict: bool = option(False, "Let a failed SHOULD fail the run.", in_rerun=True)
    allow_partial: bool = option(False, "Exit with 0 when a driver's verdict is only partial.")
    expect_closed: tuple[str, ...] = option(
        (), "Fail if this known gap, named by its id or its check's, remains. Repeat it for more.", "ID"
    )
    bisect: str | None = option(
        None,
        "Exit as `git bisect run` needs it to find the commit of a regression, or of a fix.",
        "regression|fix",
        more="The code is 125 for a commit that cannot be judged. A named check's known gap counts as a failure.",
        in_pytest=False,
    )
    out: Path | None = option(
        None,
        "Where to write the results.",
        "DIR",
        more="The default is `$ARTIFACTS` if that is set, or else a new folder in `reports/runs/`. "
        "Plain pytest writes none without it.",
        read=Path.absolute,
    )
    details: bool = option(False, "List the known gaps, skips and measurements, which the summary otherwise counts.")
    workers: int | None = option(
        None,
        "How many checks run at once.",
        "N",
        more="Checks mostly wait, so the default is 2, plus 4 for each of the first four cores, or with `--quick` plus "
        "1 for each. Behaviour suites alone get 2 more. A cgroup's CPU quota counts. "
        "Plain pytest has xdist's `-n`.",
        short="-n",
        minimum=0,
        in_pytest=False,
    )
    repeat: int | None = option(
        None,
        "Run N times in random order, and report unstable checks.",
        "N",
        more="Each round starts new clusters, takes the next seed, and writes to `round-N` under `--out`. The report "
        "in `--out` itself has each check's worst outcome.",
        minimum=1,
        in_pytest=False,
    )
    shuffle: bool = option(False, "Start the checks in a random order.")
    seed: int = option(
        lambda: random.SystemRandom().randrange(1_000_000),
        "Repeat the random order, chaos's steps or allocation's worlds of the run that printed this seed.",
        "N",
        more="It fixes the order in which checks start, but not how they overlap in time. Without it or "
        "`--shuffle`, allocation has the worlds of seed 0.",
    )

    @property
    def seed_of_worlds(self) -> int:
        """Unless chance is asked for, each run has the same worlds."""
        return self.seed if self.shuffle else 0

    @classmethod
    def from_parsed(cls, parsed: Mapping[str, Any]) -> Self:
        given = rows.values(cls, parsed)
        if "seed" in given:
            given["shuffle"] = True
        return cls(**given)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.profile and (self.driver_name or self.device_class):
            raise UsageError("Give --driver, or --driver-name and --device-class; not both.")
        if self.device_class and not self.driver_name:
            raise UsageError("--device-class goes with --driver-name.")
        if self.bisect not in (None, "regression", "fix"):
            raise UsageError(f"--bisect takes what is sought, regression or fix; got {self.bisect!r}.")
        if self.worlds < 1:
            raise UsageError(f"--worlds takes a number above 0; got {self.worlds}.")
        if self.quick and (self.slow or self.features):
            raise UsageError(f"--quick does not go with {'--slow' if self.slow else '--feature'}.")


def _refuse(options: Mapping[str, object], why: str) -> None:
    for flag, value in options.items():
        if value:
            raise UsageError(f"{flag} {why}.")
