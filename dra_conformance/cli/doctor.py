"""`doctor`: which backends this machine can run."""

from typing import Annotated

import typer

from dra_conformance.cli import flags
from dra_conformance.errors import ExitCode
from dra_conformance.options.table import ClusterOptions
from dra_conformance.paths import cache_dir


def doctor(sudo: Annotated[bool, flags.flag("sudo")] = False) -> None:
    """Say whether each backend can run here, and if not, what to do. Names the limits to raise. Changes nothing."""
    from dra_conformance.cluster import backends, capacity

    usable = []
    for name in backends.AUTO_ORDER:
        backend = backends.backend_class(name)(ClusterOptions(sudo=sudo), run_id="")
        obstacles = backend.obstacles()
        room = None if obstacles else backend.room()
        limits = capacity.describe(room, name, backend.most_clusters) if room else []
        print(f"{name}: {'cannot run' if obstacles else 'ready'}", *(obstacles or backend.notes()), *limits, sep="\n  ")
        usable += [] if obstacles else [name]
    if sudo:
        usable = [name for name in usable if name == "native"]
    print(f"auto: takes {usable[0]}" if usable else "auto: has no backend to take")
    print(f"cache: {cache_dir()}")
    raise typer.Exit(ExitCode.OK if usable else ExitCode.ENVIRONMENT)
