"""Go's coverage data, as internal/coverage/defs.go has laid it out since Go 1.20."""

import struct
from collections.abc import Iterator
from io import BytesIO
from typing import NamedTuple

_META_FILE, _COUNTER_FILE = b"\0cvm\1\0\0\0", b"\0cwm\1\0\0\0"
_PACKAGE_HEADER = struct.Struct("<4xIII16s8xI")


class Block(NamedTuple):
    line: int
    column: int
    last_line: int
    last_column: int
    statements: int


class Function(NamedTuple):
    """With the function literals in it."""

    name: str
    # Its package's import path, and the file's own name.
    file: str
    blocks: tuple[Block, ...]


class Package(NamedTuple):
    digest: bytes
    # As it stands before the names of its functions in a program.
    path: str
    module: str
    functions: tuple[Function, ...]


class Counted(NamedTuple):
    # From 0, in the order in which the program registered its packages.
    package: int
    function: int
    # One for each block.
    counts: tuple[int, ...]


def varint(stream: BytesIO) -> int:
    value = shift = 0
    while byte := stream.read(1):
        value |= (byte[0] & 0x7F) << shift
        shift += 7
        if byte[0] < 0x80:
            return value
    raise ValueError("a number is cut off")


def package_of(content: bytes) -> Package:
    name, path, module, digest, count = _PACKAGE_HEADER.unpack_from(content)
    stream = BytesIO(content)
    stream.seek(_PACKAGE_HEADER.size + 4 * count)
    strings = [stream.read(varint(stream)).decode(errors="replace") for _ in range(varint(stream))]
    functions = []
    for offset in struct.unpack_from(f"<{count}I", content, _PACKAGE_HEADER.size):
        stream.seek(offset)
        size, function, file = varint(stream), strings[varint(stream)], strings[varint(stream)]
        blocks = tuple(Block(*(varint(stream) for _ in Block._fields)) for _ in range(size))
        functions.append(Function(function, file, blocks))
    return Package(digest, "main" if strings[name] == "main" else strings[path], strings[module], tuple(functions))


def packages_in_file(content: bytes) -> list[Package]:
    if not content.startswith(_META_FILE):
        raise ValueError("not a covmeta file of version 1")
    (count,) = struct.unpack_from("<Q", content, 16)
    table = struct.unpack_from(f"<{2 * count}Q", content, 56)
    return [package_of(content[start : start + size]) for start, size in zip(table[:count], table[count:], strict=True)]


def counted_in_file(content: bytes) -> Iterator[Counted]:
    if not content.startswith(_COUNTER_FILE):
        raise ValueError("not a covcounters file of version 1")
    functions, strings_size, arguments_size = struct.unpack_from("<QII", content, 32)
    stream = BytesIO(content[48 + strings_size + arguments_size :])
    for _ in range(functions):
        size, package, function = varint(stream), varint(stream), varint(stream)
        yield Counted(package, function, tuple(varint(stream) for _ in range(size)))


def counted_in_memory(content: bytes) -> Iterator[Counted]:
    """A function's part is all zero until it first runs. Then it starts with its size, its package and its number."""
    words, at = memoryview(content).cast("I"), 0
    while at + 3 <= len(words):
        if size := words[at]:
            yield Counted(words[at + 1] - 1, words[at + 2], tuple(words[at + 3 : at + 3 + size]))
        at += 3 + size if size else 1
