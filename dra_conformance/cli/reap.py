"""`reap`: remove pods that failed with UnexpectedAdmissionError, once or as a controller."""

import re
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dra_conformance.cli import flags, live
from dra_conformance.errors import HarnessError, UsageError

if TYPE_CHECKING:
    from dra_conformance.audit.reaper import ReapStep
    from dra_conformance.kube.api import Api

_VERBS = {"would-delete": "Would delete", "deleted": "Deleted", "left": "Left", "failed": "Did not delete"}


def reap(
    kubeconfig: live.Kubeconfig = None,
    context: Annotated[str | None, flags.flag("context")] = None,
    namespace: Annotated[str | None, typer.Option(metavar="NAME", help="Look in this namespace only.")] = None,
    grace: Annotated[str, typer.Option(metavar="TIME", help="How long a pod stays after its rejection.")] = "1h",
    delete: Annotated[bool, typer.Option("--delete", help="Really delete. Needs --save-to.")] = False,
    save_to: Annotated[Path | None, typer.Option(metavar="DIR", help="Where each pod is saved first.")] = None,
    every: Annotated[str | None, typer.Option(metavar="TIME", help="Keep running, and look this often.")] = None,
) -> None:
    """Remove pods that failed with UnexpectedAdmissionError. A dry run, unless --delete is given."""
    from dra_conformance.audit.reaper import reap_once

    wait = live.seconds(grace, "--grace")
    interval = None if every is None else live.seconds(every, "--every")
    if interval == 0:
        raise UsageError("--every takes 1s or more.")
    # An empty variable in a script must not widen the scope to every namespace.
    if namespace is not None and not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", namespace):
        raise UsageError(f"{namespace!r} is not the name of a namespace.")
    if delete and save_to is None:
        raise UsageError("--delete needs --save-to DIR: each pod is saved there before it is deleted.")
    with live.connection("reap", kubeconfig, context, to_change=delete) as api:
        if namespace:
            _require_namespace(api, namespace)
        archive = _open_archive(save_to) if delete and save_to else None
        # A controller's first pass is as strict as a single one, so that a wrong set-up shows at once.
        told: set[int] = set()
        results = _tell(reap_once(api, namespace, wait, archive), told)
        if results["failed"]:
            raise HarnessError(f"{results['failed']} of {results.total()} rejected pods could not be deleted.")
        if not results:
            print(f"No rejected pod is older than {grace}.", flush=True)
        if not delete:
            print("This is a dry run. To delete, add --delete --save-to DIR.", flush=True)
        if interval:
            print(f"Looking again every {every}.", flush=True)
            _keep_reaping(lambda: reap_once(api, namespace, wait, archive), interval, told)


def _keep_reaping(one_pass: Callable[[], Iterable["ReapStep"]], interval: float, told: set[int]) -> None:
    from dra_conformance.audit.reaper import NotAllowed

    while True:
        time.sleep(interval)
        try:
            _tell(one_pass(), told)
        except NotAllowed:
            raise
        except HarnessError as error:
            print(live.one_line(f"Will try again: {error}"), file=sys.stderr, flush=True)


def _tell(steps: Iterable["ReapStep"], told: set[int]) -> Counter[str]:
    """Counts the results. `told` holds the hashes of the last pass's steps, which are not printed again."""
    results: Counter[str] = Counter()
    taken = set()
    for step in steps:
        results[step.result] += 1
        taken.add(hash(step))
        if hash(step) not in told:
            print(live.one_line(f"{_VERBS[step.result]} {step.pod}: {step.detail}"), flush=True)
    told.clear()
    told.update(taken)
    return results


def _require_namespace(api: "Api", namespace: str) -> None:
    from dra_conformance.kube import kinds
    from dra_conformance.kube.api import ApiError

    try:
        if api.get(kinds.NAMESPACE, namespace) is None:
            raise UsageError(f"The cluster has no namespace {namespace}.")
    except ApiError as error:
        if error.status != 403:
            raise
        print(f"No permission to get the namespace {namespace}, so its name is taken on trust.", file=sys.stderr)


def _open_archive(folder: Path) -> Path:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot make the folder {folder}: {error.strerror}.") from None
    return folder
