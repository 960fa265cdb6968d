"""What processes have written into a GOCOVERDIR. It has their last moments, and those too brief to be seen."""

import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from node_agent.inspect.go import cover_format
from node_agent.inspect.go.cover_format import Counted, Package


class CounterFiles:
    """It keeps the folder open, which may be in a container that ends."""

    def __init__(self, folder: Path, since: float) -> None:
        self._folder, self._since = os.open(folder, os.O_RDONLY | os.O_DIRECTORY), since
        self._seen: set[str] = set()

    def new(self) -> Iterator[tuple[list[Package], list[Counted]]]:
        """For each process that has exited since the last time."""
        for name in set(os.listdir(self._folder)) - self._seen:
            self._seen.add(name)
            with suppress(OSError, ValueError, IndexError, struct.error):
                if name.startswith("covcounters.") and os.stat(name, dir_fd=self._folder).st_mtime >= self._since:
                    packages = cover_format.packages_in_file(self._read(f"covmeta.{name.split('.')[1]}"))
                    yield packages, list(cover_format.counted_in_file(self._read(name)))

    def close(self) -> None:
        os.close(self._folder)

    def _read(self, name: str) -> bytes:
        with open(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=self._folder), "rb") as file:
            return file.read()
