"""A known gap: wanted behaviour that Kubernetes lacks, and the releases that lack it."""

import re
from collections.abc import Collection, Sequence

import msgspec
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from dra_conformance.catalogue.needs import Feature
from dra_conformance.errors import HarnessError

_THREAD = re.compile(r"https://github\.com/[^/]+/([^/]+)/(?:issues|pull)/(\d+)")


class Gap(msgspec.Struct, frozen=True):
    """`open_in` and `unsure_in` are ranges of releases, such as ">=1.34.0,<1.36.0". With neither, any may have it."""

    summary: str
    link: str
    open_in: Sequence[str] = ()
    unsure_in: Sequence[str] = ()
    id: str = ""
    closed_by: str | None = None
    race: bool = False

    def __post_init__(self) -> None:
        if not (self.summary and self.link.startswith(("https://", "http://"))):
            raise ValueError(f"A gap takes a summary and then a link; got {self.summary!r} and {self.link!r}")
        for name in ("open_in", "unsure_in"):
            given = getattr(self, name)
            ranges = (given,) if isinstance(given, str) else tuple(given)
            try:
                list(map(SpecifierSet, ranges))
            except InvalidSpecifier:
                raise ValueError(f"{name} takes ranges such as '>=1.34.0,<1.36.0'; got {given!r}") from None
            msgspec.structs.force_setattr(self, name, ranges)
        if not self.id:
            thread = _THREAD.match(self.link)
            msgspec.structs.force_setattr(self, "id", f"{thread[1]}-{thread[2]}" if thread else self.link)

    def is_open_in(self, version: str, features: Collection[Feature] = ()) -> bool:
        return self.closed_by not in features and _within(version, self.open_in)

    def was_ever_open_by(self, version: str) -> bool:
        """Whether this release, or one before it, is recorded as having the gap."""
        return self._names_no_release or any(_first_of(ranges) <= release_of(version) for ranges in self.open_in)

    def may_be_open_in(self, version: str, features: Collection[Feature] = ()) -> bool:
        is_named = self._names_no_release or _within(version, [*self.open_in, *self.unsure_in])
        return self.closed_by not in features and is_named

    @property
    def _names_no_release(self) -> bool:
        return not (self.open_in or self.unsure_in)


def release_of(version: str) -> Version:
    """`v1.34.3-gke.100` gives 1.34.3."""
    found = re.match(r"v?(\d+\.\d+(?:\.\d+)?)", version)
    if not found:
        raise HarnessError(f"{version!r} is not a Kubernetes version.")
    return Version(found.group(1))


def _within(version: str, ranges: Sequence[str]) -> bool:
    return any(release_of(version) in SpecifierSet(releases) for releases in ranges)


def _first_of(ranges: str) -> Version:
    lower = (bound.version for bound in SpecifierSet(ranges) if bound.operator in (">=", ">", "==", "~="))
    return max((Version(bound.removesuffix(".*")) for bound in lower), default=Version("0"))
