"""The options of a run, and their `--dra-*` spelling for plain pytest."""

import os
import secrets
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from dra_conformance.catalogue import checks
from dra_conformance.cluster.options import (
    HELP,
    KUBELET_ROOT_VARIABLE,
    TIMEOUT_SCALE_VARIABLE,
    ClusterOptions,
    parse_gates,
)
from dra_conformance.errors import UsageError

if TYPE_CHECKING:
    from dra_conformance.driver.profile.model import LoadedProfile


@dataclass(frozen=True)
class RunOptions:
    cluster: ClusterOptions = field(default_factory=ClusterOptions)
    out: Path | None = None
    expect_closed: tuple[str, ...] = ()
    slow: bool = False
    strict: bool = False
    details: bool = False
    # The driver under test. Without one, the conformance suite tests the fake driver.
    driver: "LoadedProfile | None" = None
    allow_partial: bool = False
    # The command that, followed by a check's id, runs that check again.
    rerun: str = ""
    # Which of how many parts of the selection to run, from 1.
    shard: tuple[int, int] = (1, 1)
    # Decides the order with `shuffle`, and the chaos suite's steps.
    seed: int = 0
    shuffle: bool = False
    steps: str | None = None
    # The one case of a sweep to play.
    case: str | None = None

    def __post_init__(self) -> None:
        if self.steps is not None:
            from dra_conformance.explore.generators import chaos

            chaos.read(self.steps, self.seed)


def seed_from(asked: int | None) -> int:
    return secrets.randbelow(1_000_000) if asked is None else asked


def driver_from(profile: Path | None, name: str | None, device_class: str | None) -> "LoadedProfile | None":
    if profile and (name or device_class):
        raise UsageError("Give --driver, or --driver-name and --device-class; not both.")
    if device_class and not name:
        raise UsageError("--device-class goes with --driver-name.")
    if profile is None and name is None:
        return None
    from dra_conformance.driver.profile import reading

    return (
        reading.load(profile)
        if profile
        else reading.of_installed_driver(name or "", device_class or (name or "").lower())
    )


def add_to(parser: pytest.Parser) -> None:
    group = parser.getgroup("dra-conformance")

    def add(name: str, **settings: object) -> None:
        group.addoption(f"--dra-{name}", help=HELP[name], **settings)

    add("feature", action="append", default=[], metavar="NAME")
    add("driver", type=Path, metavar="PROFILE")
    add("driver-name", metavar="NAME")
    add("device-class", metavar="NAME")
    add("allow-partial", action="store_true")
    add("host-devices", action="store_true")
    add("backend", default="auto", metavar="NAME")
    add("kubernetes", metavar="VERSION|DIR")
    add("feature-gates", action="append", default=[], metavar="NAME=BOOL,...")
    add("stock", action="store_true")
    add("cluster", metavar="NAME")
    add("timeout-scale", type=float, default=os.environ.get(TIMEOUT_SCALE_VARIABLE, "1"), metavar="FACTOR")
    add("sudo", action="store_true")
    add("node-image", metavar="IMAGE")
    add("image-registry", metavar="HOST/PATH")
    add("kubeconfig", type=Path, metavar="FILE")
    add("context", metavar="NAME")
    add("node", action="append", default=[], metavar="NAME")
    add("kubelet-root-dir", default=os.environ.get(KUBELET_ROOT_VARIABLE), metavar="DIR")
    add("allow-disruptive", action="store_true")
    add("out", type=Path, metavar="DIR")
    add("expect-closed", action="append", default=[], metavar="ID")
    add("slow", action="store_true")
    add("strict", action="store_true")
    add("details", action="store_true")
    add("shuffle", action="store_true")
    add("seed", type=int, metavar="N")
    add("steps", metavar="N|STEP,...")


def _absolute(kubeconfig: Path) -> Path:
    from dra_conformance.kube.kubeconfig import absolute

    return absolute(kubeconfig)


def read_from(config: pytest.Config) -> RunOptions:
    given = config.option
    for name in given.dra_feature:
        # Refuses an unknown name.
        checks.of_feature(name)
    cluster = ClusterOptions(
        backend=given.dra_backend,
        kubernetes=given.dra_kubernetes,
        feature_gates=parse_gates(",".join(given.dra_feature_gates)),
        kept=given.dra_cluster,
        timeout_scale=given.dra_timeout_scale,
        sudo=given.dra_sudo,
        node_image=given.dra_node_image,
        image_registry=given.dra_image_registry,
        kubeconfig=given.dra_kubeconfig and _absolute(given.dra_kubeconfig),
        context=given.dra_context,
        nodes=tuple(given.dra_node),
        allow_disruptive=given.dra_allow_disruptive,
        host_devices=given.dra_host_devices,
        kubelet_root_dir=given.dra_kubelet_root_dir,
        stock=given.dra_stock,
    )
    out = given.dra_out and given.dra_out.absolute()
    driver = driver_from(given.dra_driver, given.dra_driver_name, given.dra_device_class)
    return RunOptions(
        cluster=cluster,
        out=out,
        expect_closed=tuple(given.dra_expect_closed),
        slow=given.dra_slow,
        strict=given.dra_strict,
        details=given.dra_details,
        driver=driver,
        allow_partial=given.dra_allow_partial,
        seed=seed_from(given.dra_seed),
        shuffle=given.dra_shuffle or given.dra_seed is not None,
        steps=given.dra_steps,
    )
