"""Which devices to test, of more than can be tested."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise, zip_longest

from dra_conformance.driver.devices.claim_ref import DeviceId

_NUMBER = re.compile(r"([0-9]{1,18})")


def in_order(devices: Iterable[DeviceId]) -> list[DeviceId]:
    """As people count: gpu-2 comes before gpu-10."""
    return sorted(devices, key=lambda device: (device[0], _parts(device[1]), device[1]))


def sample(groups: Iterable[Sequence[DeviceId]], most: int) -> list[DeviceId]:
    """Each group in turn gives its first device, its last, one after each gap in numbering, and then others."""
    turns = zip_longest(*(dict.fromkeys(_by_priority(in_order(group))) for group in groups))
    return in_order([device for device in chain.from_iterable(turns) if device][:most])


def _by_priority(devices: list[DeviceId]) -> Iterator[DeviceId]:
    yield from (*devices[:1], *devices[-1:])
    yield from (device for before, device in pairwise(devices) if not _follows(device, before))
    # The name of gpu-10 starts with that of gpu-1.
    for before, device in pairwise(devices):
        if len(device[1]) > len(before[1]):
            yield device
            yield from (other for other in devices if device[1].startswith(other[1]))
    step = len(devices)
    while step > 1:
        step //= 2
        yield from devices[::step]


def _follows(device: DeviceId, before: DeviceId) -> bool:
    """Whether one number in its name is one more, and all else is the same."""
    ours, theirs = _parts(device[1]), _parts(before[1])
    changed = [(one, other) for one, other in zip_longest(ours, theirs, fillvalue=("", -1)) if one != other]
    return device[0] == before[0] and [(text, number - 1) for (text, number), _ in changed] == [
        other for _, other in changed[:1]
    ]


def _parts(name: str) -> list[tuple[str, int]]:
    """Each number, with the text before it."""
    pieces = _NUMBER.split(name)
    return list(zip(pieces[::2], [*map(int, pieces[1::2]), -1], strict=True))
