"""`cluster up|down|ls`: clusters that outlive a run."""

import shlex
from typing import Annotated, Any

import typer

from dra_conformance.cli import flags
from dra_conformance.errors import UsageError
from dra_conformance.options import rows
from dra_conformance.options.table import ClusterOptions

app = typer.Typer(help="Keep a cluster running, for a fast edit loop and for kubectl.", no_args_is_help=True)

_DEFAULT_NAME = "dev"
Name = Annotated[str, typer.Argument(help="The cluster's name.")]


@app.command()
@flags.taking(lambda row: row.option.in_cluster_up)
def up(
    name: Name = _DEFAULT_NAME,
    node_count: Annotated[int, typer.Option("--nodes", metavar="N", min=1, max=20, help="How many nodes.")] = 1,
    **parsed: Any,
) -> None:
    """Start a cluster, and leave it running. Prints its KUBECONFIG and the path of kubectl."""
    from dra_conformance.catalogue.needs import Settings
    from dra_conformance.cluster import backends
    from dra_conformance.cluster.state import ClusterFolder, write_private
    from dra_conformance.waiting.deadlines import set_timeout_scale

    if parsed["backend"] == "existing":
        raise UsageError("`cluster up` starts a cluster, so --backend takes auto, native or kind.")
    options = ClusterOptions(**rows.values(ClusterOptions, parsed))
    folder = ClusterFolder.named(name)
    set_timeout_scale(options.timeout_scale)
    chosen = backends.choose(options, run_id=name)
    backends.sweep_abandoned()
    folder.create(chosen.name)
    handle = backends.start(chosen, folder, Settings(nodes=node_count))
    write_private(folder.kept_file, "")
    print(f"Cluster {name} is ready after {handle.start_seconds:.1f} s: {handle.kubernetes} on {handle.backend}.")
    print(f"  export KUBECONFIG={shlex.quote(handle.kubeconfig)}")
    if kubectl := handle.details.get("kubectl"):
        print(f"  {shlex.quote(kubectl)} get nodes")
    print(f"  dra-conformance run --cluster {name}\n  dra-conformance cluster down {name}")


@app.command()
def down(
    name: Annotated[str | None, typer.Argument(help=f"The cluster's name; {_DEFAULT_NAME} if left out.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Every kept cluster.")] = False,
) -> None:
    """Stop a kept cluster, and sweep what killed runs left."""
    from dra_conformance.cluster import backends
    from dra_conformance.cluster.state import ClusterFolder

    if name and every:
        raise UsageError("Give a cluster's name or --all, not both.")
    removed = backends.sweep_abandoned()
    for folder in ClusterFolder.existing():
        if folder.kept_file.exists() and (every or folder.name == (name or _DEFAULT_NAME)):
            backends.stop(folder)
            removed.append(folder.name)
    if name and name not in removed:
        raise UsageError(f"No kept cluster is named {name}. `cluster ls` lists them.")
    print("\n".join(f"Removed {name}." for name in removed) or "Nothing to remove.")


@app.command()
def ls() -> None:
    """List the clusters of this user: kept ones, and those of runs under way.

    Each is kept, in-use, starting or dead.
    """
    from dra_conformance.cluster import backends
    from dra_conformance.cluster.state import ClusterFolder

    lines = [("NAME", "STATE", "BACKEND", "KUBERNETES", "NODES", "KUBECONFIG")]
    for folder in ClusterFolder.existing():
        handle = backends.read_handle(folder)
        if folder.abandoned() or folder.failure():
            state = "dead"
        else:
            state = "kept" if folder.kept_file.exists() else "in-use" if handle else "starting"
        facts = (handle.backend, handle.kubernetes, str(len(handle.nodes)), handle.kubeconfig) if handle else ("-",) * 4
        lines.append((folder.name, state, *facts))
    if len(lines) == 1:
        print("No clusters.")
        return
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())
