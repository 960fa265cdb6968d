"""`run`: pytest with our own configuration, a progress line for each check, and a summary."""

import os
import re
import shlex
import shutil
import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from dra_conformance.cli import flags, streams
from dra_conformance.cluster.options import ClusterOptions, parse_gates
from dra_conformance.errors import UsageError

_PROGRAM = "dra-conformance"
_PYTEST_ARGUMENTS = "pytest_arguments"


class WithPytestArguments(TyperCommand):
    """Sets aside all that follows `--`, which would otherwise be mixed with the names of suites."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        ctx.meta[_PYTEST_ARGUMENTS] = args[split + 1 :]
        return super().parse_args(ctx, args[:split])


def run(
    command: typer.Context,
    selection: Annotated[
        list[str] | None, typer.Argument(metavar="[SUITE|CHECK-ID]... [-- PYTEST-ARGS]", show_default=False)
    ] = None,
    feature: flags.Features = None,
    driver: Annotated[Path | None, flags.flag("driver", "PROFILE")] = None,
    driver_name: Annotated[str | None, flags.flag("driver-name", "NAME")] = None,
    device_class: Annotated[str | None, flags.flag("device-class", "NAME")] = None,
    allow_partial: Annotated[bool, flags.flag("allow-partial")] = False,
    backend: flags.Backend = "auto",
    kubernetes: flags.Kubernetes = None,
    feature_gates: flags.FeatureGates = None,
    stock: Annotated[bool, flags.flag("stock")] = False,
    expect_closed: Annotated[list[str] | None, flags.flag("expect-closed", "ID")] = None,
    cluster: Annotated[str | None, flags.flag("cluster", "NAME")] = None,
    workers: Annotated[
        int | None, typer.Option("-n", "--workers", min=0, help="How many checks run at once.", show_default=False)
    ] = None,
    out: Annotated[Path | None, flags.flag("out", "DIR")] = None,
    shard: Annotated[
        str, typer.Option(metavar="I/N", help="Run only this part of the checks. `report` merges parts.")
    ] = "1/1",
    quick: Annotated[
        bool,
        typer.Option("--quick", help="Of the conformance suite, run only the checks that find most for their time."),
    ] = False,
    slow: Annotated[bool, flags.flag("slow")] = False,
    strict: Annotated[bool, flags.flag("strict")] = False,
    details: flags.Details = False,
    repeat: Annotated[
        int | None,
        typer.Option(
            min=1, metavar="N", help="Run N times in random order, and report unstable checks.", show_default=False
        ),
    ] = None,
    shuffle: Annotated[bool, flags.flag("shuffle")] = False,
    seed: Annotated[int | None, flags.flag("seed", "N")] = None,
    steps: Annotated[str | None, flags.flag("steps", "N|STEP,...")] = None,
    case: Annotated[str | None, flags.flag("case", "CASE")] = None,
    timeout_scale: flags.TimeoutScale = 1.0,
    sudo: flags.Sudo = False,
    host_devices: flags.HostDevices = False,
    node_image: flags.NodeImage = None,
    image_registry: flags.ImageRegistry = None,
    kubeconfig: flags.Kubeconfig = None,
    context: flags.Context = None,
    node: Annotated[list[str] | None, flags.flag("node", "NAME")] = None,
    kubelet_root_dir: flags.KubeletRootDir = None,
    allow_disruptive: Annotated[bool, flags.flag("allow-disruptive")] = False,
) -> None:
    """Run suites or single checks. With none named, run all but chaos, or for a driver the conformance suite."""
    from dra_conformance.cli.session import run_checks, selection_for
    from dra_conformance.kube.kubeconfig import absolute
    from dra_conformance.plugin.options import RunOptions, driver_from, seed_from

    streams.outlast_the_reader()
    options = RunOptions(
        cluster=ClusterOptions(
            backend=backend,
            kubernetes=kubernetes,
            feature_gates=parse_gates(",".join(feature_gates or [])),
            kept=cluster,
            timeout_scale=timeout_scale,
            sudo=sudo,
            node_image=node_image,
            image_registry=image_registry,
            kubeconfig=kubeconfig and absolute(kubeconfig),
            context=context,
            nodes=tuple(node or ()),
            allow_disruptive=allow_disruptive,
            host_devices=host_devices,
            kubelet_root_dir=kubelet_root_dir,
            stock=stock,
        ),
        out=(out or Path("reports/runs", f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}")).absolute(),
        expect_closed=tuple(expect_closed or ()),
        slow=slow,
        strict=strict,
        details=details,
        shard=_parse_shard(shard),
        driver=driver_from(driver, driver_name, device_class),
        allow_partial=allow_partial,
        seed=seed_from(seed),
        shuffle=shuffle or seed is not None,
        steps=steps,
        case=case,
    )
    is_off_path = sys.argv[0].endswith(_PROGRAM) and sys.argv[0] != shutil.which(_PROGRAM)
    program = sys.argv[0] if is_off_path else _PROGRAM
    naming = {"driver": driver, "driver-name": driver_name, "device-class": device_class}
    again = [*(f"--{name}={value}" for name, value in naming.items() if value), *options.cluster.as_flags()]
    options = replace(options, rerun=shlex.join([program, "run", *again, *(["--strict"] if strict else [])]))
    selected = selection_for(selection or [], options, feature or (), quick=quick)
    run_once = partial(run_checks, selected, workers, command.meta[_PYTEST_ARGUMENTS])
    if repeat is None:
        raise typer.Exit(run_once(options))
    from dra_conformance.cli import repeat as repeating

    raise typer.Exit(repeating.repeat(run_once, options, repeat))


def _parse_shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", text)
    if not (found and 1 <= int(found[1]) <= int(found[2])):
        raise UsageError(f"--shard takes I/N, with I from 1 to N; got {text!r}.")
    return int(found[1]), int(found[2])
