"""What a trace shows that the driver changes outside its own folders, so that the state oracle can look there."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from itertools import filterfalse

import msgspec

from node_agent.faults.file_syscalls import pattern_of
from node_agent.inspect import kernel_files
from node_agent.inspect.node_files import CDI_FOLDERS
from node_agent.protocol.traced import TracedCall

# To write a device's address there changes the device's `driver` link.
_BINDING = re.compile(r"(.*/bus/\w+)/(?:drivers/[^/]+/(?:un)?bind|drivers_probe)")
_CREATING = ("open", "creat", "write", "pwrite", "mknod", "rename", "link", "symlink")
_OF_LINKS = ("RTM_NEWLINK", "RTM_SETLINK")


class Footprint(msgspec.Struct, frozen=True):
    """Patterns of paths, as the driver sees them."""

    # Prepare changes them, and unprepare changes them back: sysfs files, sysctls, device nodes and other files.
    undone: frozenset[str] = frozenset()
    # Prepare makes them, and they stay.
    made: frozenset[str] = frozenset()
    # Their values differ after each clean run, as a counter's does.
    changing: frozenset[str] = frozenset()
    # Both calls change the settings of a link.
    sets_links: bool = False

    def __or__(self, other: "Footprint") -> "Footprint":
        return Footprint(
            self.undone | other.undone,
            self.made | other.made,
            self.changing | other.changing,
            self.sets_links or other.sets_links,
        )

    @property
    def patterns(self) -> list[str]:
        return sorted(self.undone | self.made)

    def is_undone(self, path: str) -> bool:
        return matches(path, self.undone - self.changing)


def of_claim(
    preparing: Sequence[TracedCall], unpreparing: Sequence[TracedCall], namespace: str, own_paths: Sequence[str]
) -> Footprint:
    """`own_paths` has those that the oracle looks at anyway."""
    own = [f"{path.replace('/var/run/', '/run/', 1).rstrip('/')}/" for path in (*own_paths, *CDI_FOLDERS)]
    made, remade = (
        {path for path in _files_left_by(calls) if not f"{path}/".startswith(tuple(own))}
        for calls in (preparing, unpreparing)
    )
    undone = made & (remade | {path for call in unpreparing if (path := _removed_by(call))})

    def patterns(paths: Iterable[str]) -> frozenset[str]:
        return frozenset(pattern_of(path.replace(namespace, "*")) for path in paths)

    settings = settings_in(preparing) & settings_in(unpreparing)
    sets_links = all(any(call.path in _OF_LINKS for call in calls) for calls in (preparing, unpreparing))
    return Footprint(
        settings | patterns(undone),
        patterns(filterfalse(kernel_files.is_setting, made - undone)),
        sets_links=sets_links,
    )


def settings_in(calls: Iterable[TracedCall], *, read_too: bool = False) -> frozenset[str]:
    """The patterns of the sysfs files and sysctls that were written."""
    paths = [
        f"{binding[1]}/devices/*/driver" if (binding := _BINDING.fullmatch(call.path)) else call.path
        for call in calls
        if call.target == "hardware" and call.succeeded and call.syscall in ("write", "open" * read_too)
    ]
    return frozenset(map(pattern_of, filter(kernel_files.holds_value, paths)))


def matches(path: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(path, re.sub(r"([\[?])", r"[\1]", pattern)) for pattern in patterns)


def _files_left_by(calls: Iterable[TracedCall]) -> set[str]:
    files: set[str] = set()
    for call in calls:
        files.discard(_removed_by(call))
        is_command = kernel_files.is_setting(call.path) and not kernel_files.holds_value(call.path)
        if call.succeeded and call.changes and call.syscall.startswith(_CREATING) and not is_command:
            files.add(call.path)
    return files


def _removed_by(call: TracedCall) -> str:
    return (call.path if call.syscall.startswith("unlink") else call.source) if call.succeeded else ""
