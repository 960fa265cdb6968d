"""Keeps this machine's paths out of results, which get published. The terminal shows them as they are."""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path

# Every machine has these, and so does every node.
_SYSTEM = re.compile(
    r"/(usr(/local)?)?|(/usr(/local)?)?/(s?bin|lib\w*|share)|/(etc|home|opt|run|tmp|var(/lib|/run|/tmp)?)|/(dev|proc|sys)(/.*)?"
)
# Of the slash before it.
_BEGINS_WORD = r"(?:(?<![\w.-]/)|(?<=\\[nt]/))"


class LocalPaths:
    def __init__(self, folders: Iterable[tuple[str, Path]]) -> None:
        """Each folder with the name that stands for it. Whatever is in the working folder gets a relative path."""
        here = {} if _SYSTEM.fullmatch(os.getcwd()) else {os.getcwd(): "."}
        self._names = dict(here)
        for name, folder in folders:
            for spelling in (str(folder), os.path.abspath(folder), os.path.realpath(folder)):
                is_here = any(Path(os.path.abspath(spelling)).is_relative_to(one) for one in here)
                if spelling.startswith("/") and not (is_here or _SYSTEM.fullmatch(spelling)):
                    self._names.setdefault(spelling, name)
        self._names |= {json.dumps(one, ensure_ascii=False)[1:-1]: name for one, name in self._names.items()}
        # A node has copies of some files under their whole paths. Only a path as short as /root must begin a word.
        spellings = sorted(self._names, key=len, reverse=True)
        choices = "|".join(_BEGINS_WORD * (one.count("/") < 2) + re.escape(one[1:]) for one in spellings)
        self._pattern = re.compile(rf"/(?:{choices or '(?!)'})(?![\w-]|\.\w)")

    def hide(self, text: str) -> str:
        """Also of JSON."""
        return self._pattern.sub(self._name_of, text)

    def _name_of(self, found: re.Match[str]) -> str:
        name, before = self._names[found[0]], found.string[max(0, found.start() - 2) : found.start()]
        is_within_a_path = before[-1:].isalnum() and not before.startswith("\\")
        return "$PWD" if name == "." and is_within_a_path else name
