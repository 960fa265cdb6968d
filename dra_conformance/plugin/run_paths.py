"""The folders of this machine that a run's messages, commands and logs can name."""

import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from dra_conformance.cluster.toolchain import kubernetes, node_parts, sources
from dra_conformance.driver.profile.model import LoadedProfile, source_and_path
from dra_conformance.driver.profile.reading import program_of
from dra_conformance.kube.kubeconfig import files_of
from dra_conformance.options.table import RunOptions
from dra_conformance.paths import cache_dir, state_root


def of_run(options: RunOptions, driver: LoadedProfile | None) -> Iterator[tuple[str, Path]]:
    """Named as shell variables, so that a command in a result can still be run."""
    if driver:
        yield "$PROFILE_DIR", driver.folder
        yield from (("$DRIVER_DIR", path.parent) for path in _outside_files(driver))
    if options.kubeconfig:
        yield from (("$KUBECONFIG_DIR", file.parent) for file in files_of(options.kubeconfig))
    if source := sources.name_in(options.kubernetes):
        yield from [("$KUBERNETES_DIR", source.checkout)] if source.checkout else []
    elif options.kubernetes and not kubernetes.is_version(options.kubernetes):
        yield "$KUBERNETES_DIR", Path(options.kubernetes).expanduser().absolute()
    for project in node_parts.ALL:
        if folder := os.environ.get(project.variable):
            yield f"${project.variable}", Path(folder)
    if options.out:
        yield "$OUT", options.out
    yield "$DRA_CONFORMANCE_CACHE", cache_dir()
    yield "$DRA_CONFORMANCE_STATE", state_root()
    yield "$VIRTUAL_ENV", Path(sys.prefix)
    yield "$PYTHONHOME", Path(sys.base_prefix)
    yield "$HARNESS_DIR", Path(__file__).parents[2]
    yield "$TMPDIR", Path(tempfile.gettempdir())
    yield "$HOME", Path(os.path.expanduser("~"))


def _outside_files(loaded: LoadedProfile) -> Iterator[Path]:
    commands = [one.command for one in loaded.profile.stand_ins]
    named = [file for one in loaded.profile.stand_ins for file in one.files]
    for launch in filter(None, [loaded.profile.launch, loaded.profile.previous]):
        commands += filter(None, [launch.command, *(one.command for one in launch.companions)])
        named += [*launch.files, *(launch.manifests or []), *launch.before, *launch.images]
        named += [*launch.base_images.values(), *(patch.path for patch in launch.patches if patch.path)]
        named += [launch.helm.chart, *launch.helm.values_files] if launch.helm else []
        named += [source_and_path(entry)[0] for entries in launch.binaries.values() for entry in entries]
    for path in filter(None, [*(program_of(loaded, one[0]) for one in commands), *map(loaded.path, named)]):
        if not Path(os.path.abspath(path)).is_relative_to(loaded.folder):
            yield path
