"""Reads what Go's linker records in a program: the text of `go version -m`."""

import mmap
import re
from contextlib import suppress

_BETWEEN_ITS_MARKS = re.compile(
    re.escape(bytes.fromhex("3077af0c9274080241e1c107e6d618e6"))
    + rb"(path\t.{0,1000000}?)"
    + re.escape(bytes.fromhex("f932433186182072008242104116d8f2")),
    re.DOTALL,
)


def build_info(program: bytes | mmap.mmap) -> str:
    """Empty for a program that is not in Go, or that embeds another and so has two."""
    texts = set(_BETWEEN_ITS_MARKS.findall(program))
    return texts.pop().decode(errors="replace") if len(texts) == 1 else ""


def has_flag(info: str, flag: str) -> bool:
    """Whether `go build` was given a flag that takes no value, such as -race."""
    return f"build\t{flag}=true" in info.splitlines()


def main_module(info: str) -> str:
    found = re.search(r"^mod\t(\S+)", info, re.MULTILINE)
    return found[1] if found else ""


def module_version(info: str, module: str) -> str | None:
    """None also for a module that is replaced by a fork or a folder, whose faults are not known."""
    found = re.search(rf"^dep\t{re.escape(module)}\t(\S+).*\n(?:=>\t([^\t\n]+)\t?(\S*))?", info, re.MULTILINE)
    if not found or found[2] not in (None, module):
        return None
    return found[3] or found[1]


def module_version_in_process(pid: int, module: str) -> str | None:
    with (
        suppress(OSError, ValueError),
        open(f"/proc/{pid}/exe", "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as program,
    ):
        return module_version(build_info(program), module)
    return None
