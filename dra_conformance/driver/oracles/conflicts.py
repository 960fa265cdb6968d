"""From valid configurations, pairs in which a claim sets every key that its class sets, and one of them differently.

So a driver that merges key by key must come to the same result as one that takes the claim's configuration whole.
"""

from collections.abc import Iterator, Sequence
from itertools import permutations
from typing import NamedTuple

from dra_conformance.driver.profile.configs import canonical
from dra_conformance.kube.kinds import Object

MOST_ZEROS = 8
# They say which type a configuration is of. Those of two types may both apply.
_TYPE = ("apiVersion", "kind")

Path = tuple[str, ...]


class Conflict(NamedTuple):
    in_class: Object
    in_claim: Object
    # Where the claim has a 0 or "" that the vendor did not write: that value, and the claim without its key.
    zero: int | str | None = None
    without_key: Object | None = None


def conflicts(valid: Sequence[Object]) -> list[Conflict]:
    pairs = [
        Conflict(_keys_in_both(first, second), second)
        for first, second in permutations(valid, 2)
        if all(first.get(key) == second.get(key) for key in _TYPE)
    ]
    found: dict[str, Conflict] = {}
    for one in (*pairs, *_zeros(valid)):
        if canonical(one.in_class) != canonical(_keys_in_both(one.in_claim, one.in_class)):
            found.setdefault(canonical(one[:2]), one)
    return list(found.values())


def variants(valid: Sequence[Object]) -> list[Object]:
    """Configurations that differ from a valid one by a `false`, a 0 or a "". The driver may refuse any of them."""
    known = set(map(canonical, valid))
    return list(
        {text: one.in_claim for one in _zeros(valid) if (text := canonical(one.in_claim)) not in known}.values()
    )


def _zeros(valid: Sequence[Object]) -> list[Conflict]:
    """A `false` says most, since it is never another way to say nothing."""
    every = (one for config in valid for one in _with_zeros(config))
    return sorted(every, key=lambda one: (None, 0, "").index(one.zero))[:MOST_ZEROS]


def _keys_in_both(config: Object, other: Object) -> Object:
    """Without lists, since a driver may rightly join two."""
    kept: Object = {}
    for key, value in config.items():
        if isinstance(value, dict):
            if isinstance(other.get(key), dict) and (inner := _keys_in_both(value, other[key])):
                kept[key] = inner
        elif _is_scalar(value) and _is_scalar(other.get(key)):
            kept[key] = value
    return kept


def _is_scalar(value: object) -> bool:
    return isinstance(value, bool | int | float | str)


def _with_zeros(config: Object) -> Iterator[Conflict]:
    for path, value in _scalars(config, ()):
        if isinstance(value, bool):
            on, off = (_changed(config, path, one) for one in (True, False))
            yield Conflict(_keys_in_both(on, off), off)
        elif value and path[-1] not in _TYPE:
            zero: int | str = "" if isinstance(value, str) else 0
            in_claim = _changed(config, path, zero)
            yield Conflict(_keys_in_both(config, in_claim), in_claim, zero, _changed(config, path, None))


def _scalars(config: Object, above: Path) -> Iterator[tuple[Path, object]]:
    for key, value in config.items():
        if isinstance(value, dict):
            yield from _scalars(value, (*above, key))
        elif _is_scalar(value):
            yield (*above, key), value


def _changed(config: Object, path: Path, value: object) -> Object:
    """None removes the key."""
    key, *below = path
    new = _changed(config[key], tuple(below), value) if below else value
    return {name: new if name == key else old for name, old in config.items() if name != key or new is not None}
