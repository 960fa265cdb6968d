"""Finds calls in a function's machine code by their bytes. What only looks like one hardly ever leads anywhere."""

import re
from collections.abc import Iterator
from typing import NamedTuple

# CALL, JMP and LEAQ, each with a distance.
_REFERENCE = re.compile(rb"(?=((?:[\xe8\xe9]|[\x48\x4c]\x8d[\x05\x0d\x15\x1d\x25\x2d\x35\x3d]).{4}))", re.DOTALL)
_CALL_OF_REGISTER = re.compile(rb"(\x41?)\xff([\xd0-\xd7])")
_MOVE = re.compile(rb"(?=([\x48\x49\x4c\x4d][\x89\x8b].{1,6}))", re.DOTALL)
_LOAD, _STACK_POINTER = 0x8B, 4


class _Operand(NamedTuple):
    register: int
    # None for the register itself, and else for memory that far from where it points.
    offset: int | None = None


def addresses_in(code: bytes, start: int) -> Iterator[int]:
    for found in _REFERENCE.finditer(code):
        yield start + found.end(1) + int.from_bytes(found[1][-4:], "little", signed=True)


def places_called_in(code: bytes) -> Iterator[int]:
    """For each call of a register: from which offset in a table it was loaded, also by way of others and the stack."""
    moves = [(found.start(), *_source_and_target(found[1])) for found in _MOVE.finditer(code)]
    for call in _CALL_OF_REGISTER.finditer(code):
        holder = _Operand(8 * bool(call[1]) + (call[2][0] & 7))
        for at, source, target in reversed(moves):
            if at < call.start() and target == holder:
                holder = source
                if source.offset is not None and source.register != _STACK_POINTER:
                    yield source.offset
                    break


def _source_and_target(move: bytes) -> tuple[_Operand, _Operand]:
    prefix, operation, operands = move[:3]
    mode, base = operands >> 6, operands & 7
    # With the stack pointer's number, one more byte stands before the offset.
    offset = move[3 + (base == _STACK_POINTER) :][: (0, 1, 4, 0)[mode]]
    first = _Operand(2 * (prefix & 4) + (operands >> 3 & 7))
    second = _Operand(8 * (prefix & 1) + base, None if mode == 3 else int.from_bytes(offset, "little"))
    return (second, first) if operation == _LOAD else (first, second)
