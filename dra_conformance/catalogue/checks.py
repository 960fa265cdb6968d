"""Declaring a check, and finding the ones that ship."""

import importlib.util
import inspect
import re
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Literal, TypeVar

import msgspec

from dra_conformance.catalogue.conformance_features import ConformanceFeature
from dra_conformance.catalogue.discovery_steps import DiscoveryStep
from dra_conformance.catalogue.driver_features import DriverFeature
from dra_conformance.catalogue.gaps import Gap
from dra_conformance.catalogue.needs import Needs
from dra_conformance.errors import UsageError
from dra_conformance.failures import NO_CAUSE, Cause
from dra_conformance.paths import data_dir
from dra_conformance.text import suggestion

F = TypeVar("F", bound=Callable[..., object])
Level = Literal["must", "should"]

CONFORMANCE = "conformance"
CHAOS = "chaos"
ALLOCATION = "allocation"
DEFAULT_SUITES = ("prepare", "health", "admission", "accounting", ALLOCATION, "cleanup", CONFORMANCE)
SUITES = (*DEFAULT_SUITES, CHAOS)
# The order of the conformance suite: what others rest on comes first.
_GROUPS = (
    *("REG", "INV", "LIFE", "RPC", "REC", "TAP", "REQ", "CFG", "ADMIN", "CAP", "PART", "STAT", "DEV", "CPU", "META"),
    *("NODE", "ROLL", "RBAC", "DEMO", "FILE", "HW", "API", "CTRL", "ORD", "SOAK", "RACE"),
)
_ATTRIBUTE = "dra_check"


class Check(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    suite: str
    title: str
    level: Level
    source: str
    hint: str
    needs: Needs
    requires: tuple[DriverFeature, ...]
    wants: str | None
    describes: str | None
    after: tuple[str, ...]
    slow: bool
    takes: float
    # As pytest names it: file::function.
    location: str
    # It has cases, and `--case` can pick one.
    is_sweep: bool = False
    # Its group in the conformance statement. Only checks of the conformance suite have one.
    feature: ConformanceFeature | None = None
    exercises: tuple[ConformanceFeature, ...] = ()
    quick: bool = False
    provokes: Cause = NO_CAUSE
    step: DiscoveryStep | None = None
    needs_plugin: bool = True
    finds_leaks: bool = False
    slow_to_fail: bool = False
    parts: int = 1
    each_kind: bool = False
    # That of `wants` or `describes`, unless clusters/versions.yaml has it.
    own_gap: Gap | None = None
    meets: tuple[str, ...] = ()

    @property
    def gaps(self) -> tuple[str, ...]:
        """Those that it shows to be open or closed."""
        return (self.wants,) if self.wants else self.meets

    def described(self) -> dict[str, object]:
        """The fields that its results carry."""
        return {
            name: getattr(self, name)
            for name in ("id", "suite", "title", "level", "source", "hint", "describes", "after")
        } | {"feature": self.feature and self.feature.value}


def check(
    id: str,
    title: str,
    *,
    source: str = "",
    level: Level = "must",
    hint: str = "",
    needs: Needs | None = None,
    requires: tuple[DriverFeature, ...] = (),
    feature: ConformanceFeature = ConformanceFeature.CORE,
    wants: str | Gap | None = None,
    describes: str | Gap | None = None,
    after: tuple[str, ...] = (),
    slow: bool = False,
    takes: float = 5,
    exercises: tuple[ConformanceFeature, ...] = (),
    quick: bool = False,
    provokes: Cause = NO_CAUSE,
    step: DiscoveryStep | None = None,
    needs_plugin: bool = True,
    finds_leaks: bool = False,
    slow_to_fail: bool = False,
    parts: int = 1,
    each_kind: bool = False,
    meets: tuple[str, ...] = (),
) -> Callable[[F], F]:
    """Make a test function a check. Its suite is the folder that it is in.

    requires   the features of the driver under test that it is about; without one, it is skipped as not-offered
    feature    its group in the conformance statement
    wants      the known gap whose wanted behaviour it asserts, in a `with gap:` block: a Gap, or a shipped one's id
    describes  the known gap whose present behaviour it asserts; it stands down on a build that closes the gap
    after      the checks without whose passing its own result would mean nothing; if one fails, it is skipped
    slow       it runs only when asked for
    takes      roughly its seconds, so that long checks start first

    For the conformance suite:

    exercises     other features whose faults it can find, and which therefore do not conform without it
    quick         it is part of `--quick`: it takes about a second, and waits for no timer of the kubelet or the helper
    provokes      the causes that it sets out to find, for which its own hint fits better than the general one
    step          the step of discovery whose failure it reports
    needs_plugin  if not, it also holds for a driver that the kubelet never calls
    finds_leaks   once it has failed, what the driver leaves behind no longer fails other checks
    slow_to_fail  it fails only after minutes, so it starts first
    parts         among how many workers a sweep's cases are dealt out
    each_kind     it runs again on each further kind of device; a sweep does if the kind's steps differ

    For the allocation suite:

    meets  the known gaps that it tries, and that its search then goes on past
    """
    if not re.fullmatch(r"[A-Z][A-Z0-9]{0,11}-[0-9]{1,6}", id):
        raise ValueError(f"A check's id looks like PREP-001; got {id!r}")
    if level not in ("must", "should"):
        raise ValueError(f"A check's level is 'must' or 'should'; got {level!r}")
    own_gap = gap if isinstance(gap := wants or describes, Gap) else None

    def declare(function: F) -> F:
        file = Path(function.__code__.co_filename)
        declared = Check(
            id=id,
            suite=file.parent.name,
            title=title,
            level=level,
            source=source or (own_gap.link if own_gap else ""),
            hint=hint,
            needs=needs or Needs(),
            requires=tuple(map(DriverFeature, requires)),
            wants=wants.id if isinstance(wants, Gap) else wants,
            describes=describes.id if isinstance(describes, Gap) else describes,
            own_gap=own_gap,
            after=after,
            slow=slow,
            takes=takes,
            location=f"{file}::{function.__name__}",
            is_sweep=not {"dra_sweep", "dra_demos"}.isdisjoint(inspect.signature(function).parameters),
            feature=ConformanceFeature(feature) if file.parent.name == CONFORMANCE else None,
            exercises=exercises,
            quick=quick,
            provokes=provokes,
            step=step,
            needs_plugin=needs_plugin,
            finds_leaks=finds_leaks,
            slow_to_fail=slow_to_fail,
            parts=parts,
            each_kind=each_kind,
            meets=meets,
        )
        setattr(function, _ATTRIBUTE, declared)
        return function

    return declare


def declared_on(function: object) -> Check | None:
    found = getattr(function, _ATTRIBUTE, None)
    return found if isinstance(found, Check) else None


def position(check_id: str) -> tuple[int, str]:
    """Sorts the checks of one suite."""
    group = check_id.partition("-")[0]
    return _GROUPS.index(group) if group in _GROUPS else len(_GROUPS), check_id


@cache
def catalogue() -> list[Check]:
    """Every check that ships, by suite and id."""
    found: list[Check] = []
    for suite in SUITES:
        in_suite = [check for file in (data_dir("suites") / suite).glob("test_*.py") for check in _checks_in(file)]
        found += sorted(in_suite, key=lambda check: position(check.id))
    return found


def select(words: list[str], *, slow: bool = False, features: Sequence[str] = ()) -> list[Check]:
    """The checks that suite names, ids and features stand for. A slow check is taken by its id, or with `slow`.

    Features stand in place of the whole conformance suite. Other suites and ids add to them.
    """
    chosen = {check.id for name in features for check in of_feature(name) if slow or not check.slow}
    words = [word for word in words if word.lower() != CONFORMANCE] if features else words or list(DEFAULT_SUITES)
    for word in words:
        by_id = {check.id for check in catalogue() if check.id == word.upper()}
        if not by_id and word.lower() not in SUITES:
            close = suggestion(word.lower(), SUITES) or suggestion(word.upper(), (check.id for check in catalogue()))
            raise UsageError(f"No suite or check is named {word!r}.{close} `dra-conformance list` shows them all.")
        chosen |= by_id | {
            check.id for check in catalogue() if check.suite == word.lower() and (slow or not check.slow)
        }
    return [check for check in catalogue() if check.id in chosen]


def of_feature(name: str) -> list[Check]:
    """Raises if there are none."""
    if members := [check for check in catalogue() if name.lower() in (check.feature, *check.exercises)]:
        return members
    names = [feature for feature in ConformanceFeature if any(check.feature == feature for check in catalogue())]
    close = suggestion(name.lower(), names)
    raise UsageError(f"No check has the feature {name!r}.{close} The features are {', '.join(names)}.")


def gap_names(asked: tuple[str, ...]) -> tuple[str, ...]:
    """`--expect-closed` values in their proper spelling. One that no shipped check has may be a user's own."""
    if not asked:
        return ()
    known = {name.lower(): name for check in catalogue() if check.gaps for name in (*check.gaps, check.id)}
    return tuple(known.get(name.lower(), name) for name in asked)


def require_provers(asked: tuple[str, ...], running: Sequence[Check]) -> None:
    """Each `--expect-closed` value must name the gap of a check that runs, or that check."""
    for name in gap_names(asked):
        if any(check.gaps and name in (check.id, *check.gaps) for check in running):
            continue
        if provers := [check.id for check in catalogue() if check.gaps and name in (check.id, *check.gaps)]:
            raise UsageError(f"--expect-closed {name} needs {' or '.join(provers)} among the checks that run.")
        wanting = [check for check in running if check.gaps] or [check for check in catalogue() if check.gaps]
        known = dict.fromkeys(one for check in wanting for one in (*check.gaps, check.id))
        raise UsageError(f"--expect-closed takes one of {', '.join(known)}; got {name!r}.")


def _checks_in(file: Path) -> list[Check]:
    spec = importlib.util.spec_from_file_location(f"dra_catalogue.{file.stem}", file)
    assert spec is not None
    assert spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return [declared for member in vars(module).values() if (declared := declared_on(member))]
