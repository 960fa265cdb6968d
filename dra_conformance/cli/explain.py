"""`explain`: one check's rule, steps, source and usual fix."""

import shlex
import textwrap
from typing import TYPE_CHECKING, Annotated

import typer

from dra_conformance.errors import UsageError
from dra_conformance.text import suggestion

if TYPE_CHECKING:
    from dra_conformance.catalogue.checks import Check

_SWEEP = "It plays many cases. A failure names each that went wrong, with a command that replays it alone."
_LABEL_WIDTH, _WIDTH = 12, 110


def explain(
    word: Annotated[
        str, typer.Argument(metavar="CHECK-ID|PATH", help="Such as RPC-001, or your own check's file::function.")
    ],
) -> None:
    """Print a check's rule, its steps, where the rule comes from, and the usual fix. Needs no cluster.

    The steps were recorded with the fake driver. Sweeps, and checks that do not apply to it, have none.
    """
    from dra_conformance.catalogue.checks import catalogue
    from dra_conformance.plugin import own_checks

    by_id = {check.id: check for check in catalogue()}
    if word.upper() not in by_id and not own_checks.is_path(word):
        close = suggestion(word.upper(), by_id)
        raise UsageError(f"No check is named {word!r}.{close} `dra-conformance list` shows them all.")
    for number, check in enumerate([by_id[word.upper()]] if word.upper() in by_id else own_checks.find([word]).checks):
        print(end="\n" if number else "")
        _print(check)


def _print(check: "Check") -> None:
    print(f"{check.id} ({check.level.upper()})  {check.title}\n")
    wrapper = textwrap.TextWrapper(_WIDTH, break_long_words=False, break_on_hyphens=False)
    wrapper.subsequent_indent = " " * (_LABEL_WIDTH + 2)
    for label, lines in _facts(check).items():
        for number, line in enumerate(filter(None, lines)):
            wrapper.initial_indent = f"  {'' if number else label:<{_LABEL_WIDTH}}"
            print(wrapper.fill(line))


def _facts(check: "Check") -> dict[str, list[str]]:
    from dra_conformance.catalogue import steps
    from dra_conformance.catalogue.checks import CONFORMANCE
    from dra_conformance.cluster import versions
    from dra_conformance.plugin.own_checks import word_for

    gap = versions.gap_of(check)
    driver = " --driver PROFILE" * (check.suite == CONFORMANCE)
    return {
        "suite": [check.suite + (f", feature {check.feature}" if check.feature else "")],
        "source": [check.source],
        "applies to": [f"a driver that has {', '.join(check.requires)}" if check.requires else ""],
        "needs": [f"a cluster that has {', '.join(check.needs.features)}" if check.needs.features else ""],
        "rests on": [", ".join(check.after)],
        "known gap": [f"{gap.id}: {gap.summary}", gap.link] if gap else [],
        "steps": [f"{number}. {step}" for number, step in enumerate(steps.recorded().get(check.id, []), 1)],
        "cases": [_SWEEP if check.is_sweep else ""],
        "usual fix": [check.hint],
        "run": [f"dra-conformance run{driver} {shlex.quote(word_for(check))}"],
    }
