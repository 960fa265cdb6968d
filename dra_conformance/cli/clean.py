"""`clean`: remove what killed runs left on an existing cluster."""

from pathlib import Path
from typing import Annotated

import typer

from dra_conformance.cli import flags, live
from dra_conformance.errors import HarnessError, UsageError
from dra_conformance.text import suggestion

_RUN_HELP = "Remove this run and no other, at once, even if it is still going. Repeat it for more."


def clean(
    kubeconfig: Annotated[Path | None, flags.flag("kubeconfig")] = None,
    context: Annotated[str | None, flags.flag("context")] = None,
    run: Annotated[list[str] | None, typer.Option(metavar="ID", help=_RUN_HELP, show_default=False)] = None,
    timeout_scale: Annotated[float, flags.flag("timeout-scale")] = 1.0,
) -> None:
    """Remove what killed runs left on an existing cluster. Runs that are still going are left alone."""
    from dra_conformance.cluster.existing import janitor, removal, runs
    from dra_conformance.cluster.state import ClusterFolder
    from dra_conformance.options.table import ClusterOptions
    from dra_conformance.waiting.deadlines import set_timeout_scale

    set_timeout_scale(ClusterOptions(timeout_scale=timeout_scale).timeout_scale)
    with live.connection("clean", kubeconfig, context, to_change=True) as api:
        labelled = removal.labelled_runs(api)
        for name in run or []:
            if name not in labelled:
                raise UsageError(f"The cluster has nothing of a run {name!r}.{suggestion(name, labelled)}")
        if run:
            doomed = set(run)
        else:
            known = {found.id for found in runs.present(api)}
            print(f"Watching {len(known)} run(s) for a sign of life." if known else "Nothing to remove.", flush=True)
            doomed = runs.silent(api, known)
            for name in sorted(labelled - doomed):
                why = "it is still going" if name in known else "there is no telling whether it is still going"
                print(f"Left run {name}: {why}. --run {name} removes it.")
        failures = []
        for name in sorted(doomed):
            try:
                removal.remove_run(api, name, last_try=True)
            except HarnessError as error:
                failures.append(f"Run {name} is not wholly removed. {error}")
                continue
            print(f"Removed run {name}.", flush=True)
            for folder in ClusterFolder.existing():
                if (charge := janitor.read_charge(folder)) and charge.run_id == name and folder.abandoned():
                    folder.remove()
    if failures:
        raise HarnessError("\n".join(failures))
