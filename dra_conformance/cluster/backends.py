"""Choosing a backend, and the life of a cluster on any of them."""

import importlib
import os
import secrets
import sys
from contextlib import suppress
from dataclasses import replace
from itertools import starmap
from pathlib import Path

import msgspec

from dra_conformance import scratch
from dra_conformance.catalogue.needs import Needs, Settings
from dra_conformance.cluster.base import Backend, Cluster
from dra_conformance.cluster.handle import Handle
from dra_conformance.cluster.state import ClusterFolder, write_private
from dra_conformance.cluster.toolchain import source_builds, sources
from dra_conformance.errors import HarnessError, Unavailable, UsageError
from dra_conformance.options.table import STOCK_KUBELET_ROOT, ClusterOptions
from dra_conformance.paths import locked_folder, state_root
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import harness_duty, wait_for

_CLASSES = {"existing": "ExistingBackend", "kind": "KindBackend", "native": "NativeBackend"}
AUTO_ORDER = ("kind", "native")


def backend_class(name: str) -> type[Backend]:
    found: type[Backend] = getattr(importlib.import_module(f"dra_conformance.cluster.{name}.backend"), _CLASSES[name])
    return found


def choose(options: ClusterOptions, run_id: str) -> Backend:
    """The backend that the options ask for, with all that it needs fetched."""
    if options.kept:
        options = _options_of_kept(options, kept_handle(options.kept))
    candidates = _candidates(options)
    if source := sources.name_in(options.kubernetes):
        options = replace(options, kubernetes=str(_build(source, replace(options, kubernetes=None), run_id)))
    complaints = []
    for name in candidates:
        backend = backend_class(name)(options, run_id)
        try:
            obstacles = backend.obstacles()
        except UsageError as error:
            # The next backend may have the version that this one lacks.
            if name == candidates[-1]:
                raise
            obstacles = [str(error)]
        if not obstacles:
            try:
                backend.prepare()
            except Unavailable as error:
                obstacles = [str(error)]
                if name != candidates[-1]:
                    print(f"Passing over {name}: {error}", file=sys.stderr)
            else:
                return backend
        complaints.append(_complaint(name, obstacles))
    raise HarnessError("\n".join(complaints))


def _complaint(backend: str, obstacles: list[str]) -> str:
    return f"The {backend} backend cannot run here. {' '.join(obstacles)}"


def _build(name: sources.Name, options: ClusterOptions, run_id: str) -> Path:
    """That takes minutes, so a machine that can run no cluster is told first."""
    source = sources.resolve(name)
    obstacles = {backend: backend_class(backend)(options, run_id).obstacles() for backend in _candidates(options)}
    if all(obstacles.values()):
        raise HarnessError("\n".join(starmap(_complaint, obstacles.items())))
    return source_builds.obtain(source)


def _candidates(options: ClusterOptions) -> tuple[str, ...]:
    if options.backend != "auto":
        return (options.backend,)
    if options.node_image:
        return ("kind",)
    only_native = options.sudo or options.host_devices or options.kubelet_root != STOCK_KUBELET_ROOT
    return ("native",) if only_native else AUTO_ORDER


def _options_of_kept(options: ClusterOptions, handle: Handle) -> ClusterOptions:
    if options.backend not in ("auto", handle.backend):
        raise UsageError(f"The cluster {options.kept} is {handle.backend}, not {options.backend}.")
    if options.component_flags and options.component_flags != handle.component_flags:
        had = " ".join(f"--component-flag={flag}" for flag in handle.component_flags) or "no --component-flag"
        raise UsageError(f"The cluster {options.kept} was started with {had}. Only `cluster up` can set others.")
    return replace(
        options,
        kept=None,
        backend=handle.backend,
        kubernetes=handle.asked_kubernetes,
        feature_gates=handle.asked_gates,
        component_flags=handle.component_flags,
        sudo=options.sudo or "sudo" in handle.details,
        node_image=handle.details.get("node_image"),
        image_registry=options.image_registry or handle.details.get("image_registry"),
    )


def attach(handle: Handle, needs: Needs) -> Cluster:
    return backend_class(handle.backend).attach(handle, needs)


def new_folder(backend: Backend) -> ClusterFolder:
    folder = ClusterFolder.named(f"run-{secrets.token_hex(4)}")
    folder.create(backend.name)
    return folder


def start(backend: Backend, folder: ClusterFolder, settings: Settings) -> Handle:
    try:
        handle = backend.start(folder, settings)
        write_private(folder.handle_file, msgspec.json.encode(handle))
    except BaseException:
        stop(folder)
        raise
    return handle


def stop(folder: ClusterFolder) -> None:
    """Give the cluster up, and wait until its janitor has taken it down."""
    # A janitor removes the folder a moment before it exits.
    with harness_duty(), folder.janitor.watched() as janitor_lives:
        folder.kept_file.unlink(missing_ok=True)
        folder.owner.release()
        wait_for(
            f"cluster {folder.name} to stop",
            lambda: not janitor_lives() and folder.abandoned(),
            deadline=Deadline.CLUSTER_START,
        )
    _sweep(folder)


def sweep_abandoned() -> list[str]:
    """Remove what killed runs left. Returns the names of their clusters."""
    swept = []
    scratch.sweep(os.getuid())
    for folder in ClusterFolder.existing():
        try:
            if _sweep(folder):
                swept.append(folder.name)
        except HarnessError as error:
            print(f"Cannot remove what the cluster {folder.name} left: {error}", file=sys.stderr)
    return swept


def _sweep(folder: ClusterFolder) -> bool:
    with locked_folder(state_root()), suppress(FileNotFoundError):
        if folder.abandoned():
            backend_class(folder.backend_file.read_text()).sweep(folder)
            return True
    return False


def read_handle(folder: ClusterFolder) -> Handle | None:
    try:
        return msgspec.json.decode(folder.handle_file.read_bytes(), type=Handle)
    except (OSError, msgspec.DecodeError):
        return None


def kept_handle(name: str) -> Handle:
    folder = ClusterFolder.named(name)
    handle = read_handle(folder)
    if handle is None or not folder.kept_file.exists():
        raise UsageError(
            f"No kept cluster is named {name}. `cluster ls` lists them, and `cluster up {name}` starts it."
        )
    if folder.failure() or not folder.janitor.held():
        why = folder.failure() or "its janitor was killed"
        raise HarnessError(f"The cluster {name} is dead, and `cluster down {name}` removes it: {why}")
    return handle
