"""Makes a world smaller while it still breaks its rule.

Hypothesis's own shrinker takes many hundreds of trials, one after another, and each would be a world for the real
scheduler. This one drops whole objects and fields, and has each level of them tried side by side.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache

from msgspec import NODEFAULT
from msgspec.structs import fields, replace

from dra_conformance.allocation.world import Part, World, tidied

# The fields and indexes that lead from a world to something in it.
Path = tuple[str | int, ...]
# Whether each of the worlds breaks the rule.
Trials = Callable[[Sequence[World]], list[bool]]

# What even the plainest world has.
_PLAIN = frozenset({"pools", "devices", "pods", "claims", "requests", "choices"})


def fields_of(world: World) -> frozenset[str]:
    """The optional ones that it uses."""
    return frozenset(path[-1] for path in _paths(world) if isinstance(path[-1], str)) - _PLAIN


def without(world: World, names: Collection[str]) -> World:
    """With these fields at their defaults everywhere."""
    return _pruned(world, [path for path in _paths(world) if path[-1] in names])


def shrink(world: World, trials: Trials) -> World:
    """At the end, no one object or field can be dropped."""
    passing: set[World] = set()

    def failing(candidates: Sequence[World]) -> list[World]:
        new = [one for one in dict.fromkeys(candidates) if one not in passing and one != world]
        found = [one for one, fails in zip(new, trials(new), strict=True) if fails]
        passing.update(set(new) - set(found))
        return found

    def drop_what_can_go(groups: list[list[Path]]) -> World:
        alone = [_pruned(world, group) for group in groups]
        found = failing(alone)
        spare = [group for group, pruned in zip(groups, alone, strict=True) if pruned in found]
        # Two things may each be spare only while the other is there.
        while len(spare) > 1:
            together = _pruned(world, [path for group in spare for path in group])
            if together in found or failing([together]):
                return together
            spare = spare[: len(spare) // 2]
        return _pruned(world, spare[0]) if spare else world

    before = None
    while world != before:
        before = world
        paths = list(_paths(world))
        world = drop_what_can_go([[path for path in paths if path[-1] == name] for name in sorted(fields_of(world))])
        for depth in range(1, max(map(len, paths), default=0) + 1):
            at_depth = [path for path in _paths(world) if len(path) == depth and path[-1] not in _PLAIN]
            world = drop_what_can_go([[path] for path in at_depth])
    return world


def _paths(value: object, path: Path = ()) -> Iterator[Path]:
    """Of each item of a list, and of each field that differs from its default."""
    if isinstance(value, tuple):
        for index, item in enumerate(value):
            yield (*path, index)
            yield from _paths(item, (*path, index))
    elif isinstance(value, Part):
        for name, default in _defaults(type(value)).items():
            if getattr(value, name) != default:
                yield (*path, name)
                yield from _paths(getattr(value, name), (*path, name))


def _pruned(world: World, paths: Collection[Path]) -> World:
    dropped = set(paths)

    def prune(value: object, path: Path) -> object:
        if isinstance(value, tuple):
            return tuple(prune(item, (*path, n)) for n, item in enumerate(value) if (*path, n) not in dropped)
        if isinstance(value, Part):
            changes = {
                name: default if (*path, name) in dropped else prune(getattr(value, name), (*path, name))
                for name, default in _defaults(type(value)).items()
            }
            return replace(value, **changes)
        return value

    pruned = prune(world, ())
    assert isinstance(pruned, World)
    return tidied(pruned)


@cache
def _defaults(kind: type[Part]) -> dict[str, object]:
    return {field.name: field.default for field in fields(kind) if field.default is not NODEFAULT}
