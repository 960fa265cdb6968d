"""Which of the calls that the tracer saw are steps, and what each is called."""

from collections.abc import Sequence
from itertools import zip_longest
from pathlib import PurePosixPath

from dra_conformance.explore.generators.calls import Operation
from node_agent.faults.file_syscalls import pattern_of
from node_agent.protocol.traced import TracedCall


def hardware_steps(calls: Sequence[TracedCall], namespace: str) -> list[Operation]:
    """To write a file takes an open and a write, and the write stands for both unless nothing follows the open."""
    calls = [one for one in calls if one.target == "hardware" and one.succeeded]
    return [
        Operation(
            "hardware",
            one.name,
            one.occurrence,
            in_words(one, namespace),
            _short_name(one, namespace).replace(" ", "-"),
            one.changes,
            one.digest,
            may_miss=one.may_be_polling,
        )
        for one, following in zip_longest(calls, calls[1:])
        if not (following and (one.syscall, following.syscall) == ("open", "write") and one.path == following.path)
    ]


def in_words(call: TracedCall, namespace: str) -> str:
    words = {
        "netlink": "netlink request",
        "exec": "the helper program",
        "send": "a request to",
        "connect": "connect to",
    }
    preposition = "on" if call.syscall.startswith("ioctl") else "of"
    return f"{words.get(call.syscall, f'{call.syscall} {preposition}')} {_short_name(call, namespace)}"


def _short_name(call: TracedCall, namespace: str) -> str:
    if call.syscall == "netlink":
        return call.path
    parts = PurePosixPath(call.path.replace(namespace, "*")).parts
    return pattern_of("/".join(parts[-1 if call.syscall == "exec" else -2 :]).lstrip("/"))


def of_the_pod(steps: list[Operation]) -> list[Operation]:
    """In those seconds the driver may also scan its devices. That must not change which steps there are."""

    def may_be_a_scan(read: Operation) -> bool:
        return read.occurrence > 1 or read.name.startswith("open ") or " dump" in read.name

    steps = [one for one in steps if one.changes or not may_be_a_scan(one)]
    return steps[: max((number for number, one in enumerate(steps, 1) if one.changes), default=0)]


def file_steps(operations: Sequence[TracedCall], namespace: str) -> list[Operation]:
    """One that fails in a clean run, such as mkdir of a folder that is there, changes nothing."""
    renamed = {one.source: one.path for one in operations if one.source}

    def name_of(path: str) -> str:
        return pattern_of(PurePosixPath(path).name.replace(namespace, "*"))

    return [
        Operation("file", one.name, one.occurrence, f"{one.syscall} of {name_of(one.path)}", name_of(becomes))
        for one in operations
        if one.succeeded and (becomes := renamed.get(one.path, one.path))
    ]
