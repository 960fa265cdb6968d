"""What `audit` and `reap` share."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dra_conformance.errors import UsageError
from dra_conformance.text import printable

if TYPE_CHECKING:
    from dra_conformance.kube.api import Api

_KUBECONFIG = "The cluster: a file, or a list of them as in $KUBECONFIG. The default kubeconfig is never read."
Kubeconfig = Annotated[Path | None, typer.Option(metavar="FILE", help=_KUBECONFIG, show_default=False)]

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_LAYOUT = re.compile("[\n\t]")
_LONGEST_LINE = 1000


def seconds(text: str, option: str) -> int:
    if text == "0":
        return 0
    found = re.fullmatch(r"([0-9]{1,5})([smhd])", text)
    if not found:
        raise UsageError(f"{option} takes a time such as 30s, 10m, 2h or 7d, not {text!r}.")
    return int(found[1]) * _SECONDS[found[2]]


def one_line(text: str) -> str:
    """Text from the cluster can neither steer the terminal nor pass for a line of ours."""
    line = _LAYOUT.sub(lambda found: found.group().encode("unicode_escape").decode(), printable(text))
    return line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]} [cut]"


@contextmanager
def connection(command: str, kubeconfig: Path | None, context: str | None, *, to_change: bool) -> Iterator["Api"]:
    from dra_conformance.cluster.existing.backend import connect

    if kubeconfig is None:
        raise UsageError(f"`{command}` needs --kubeconfig FILE. The default kubeconfig is never read.")
    with closing(connect(kubeconfig, context, to_change=to_change)) as api:
        yield api
