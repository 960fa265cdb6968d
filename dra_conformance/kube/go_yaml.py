"""YAML as kubectl and Helm read it. What they would read otherwise than it looks is refused, with its line.

Their parser is a port of libyaml, which also does the parsing and the decoding here. PyYAML's own types are not
theirs: it takes a PCI address for a number in base 60.
"""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import yaml

Place = tuple[str | int, ...]

_FEWEST_VALUES_ALLOWED = 20_000
_CORE = "tag:yaml.org,2002:"
_PLAIN = "plain"
_TYPES_OF_TAGS = {"bool": (bool,), "int": (int,), "float": (int, float), "null": (type(None),)}
_WORDS: dict[str, bool | None] = {
    spelling: value
    for words, value in (("y yes on true", True), ("n no off false", False), ("~ null", None))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[oO]?[0-7]+|0[bB][01]+|0|[1-9][0-9]{0,19})|0b[-+][01]+")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_FRACTION = re.compile(r"\.[0-9]+(_[0-9]+)*([eE][-+]?[0-9]+(_[0-9]+)*)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_ESCAPE = re.compile(rb"\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\.")


class Mistake(ValueError):
    """Its text quotes no value, since that may be a credential."""

    def __init__(self, line: int, what: str) -> None:
        super().__init__(what)
        self.line = line


@dataclass
class Document:
    content: Any = None
    lines: dict[Place, int] = field(default_factory=dict)
    nulls: list[Place] = field(default_factory=list)

    def line_of(self, place: Place) -> int:
        """The line of the value, or of the nearest thing that holds it."""
        return next((self.lines[place[:n]] for n in range(len(place), -1, -1) if place[:n] in self.lines), 1)


def documents(
    content: bytes, is_text: Callable[[Place], bool] = lambda _: False, *, deepest: int = 200, strict: bool = True
) -> Iterator[Document]:
    """Those that are not empty.

    Where `is_text` says so, a scalar stays as it was typed. Without `strict`, tags and repeated keys are let through.
    """
    for root in nodes(content, deepest=deepest, strict=strict):
        builder = _Builder(is_text, deepest, max(_FEWEST_VALUES_ALLOWED, len(content)), strict)
        builder.document.content = builder.build(root, ())
        yield builder.document


def load(content: bytes) -> Any:
    """The first document."""
    return next(documents(content), Document()).content


def dump(*values: object, **style: Any) -> str:
    return str(yaml.dump_all(values, Dumper=_Dumper, sort_keys=False, allow_unicode=True, **style))


def nodes(content: bytes, *, deepest: int = 200, strict: bool = True) -> list[yaml.Node]:
    content = _json_as_yaml(content)
    try:
        _refuse_depth_and_tags(yaml.parse(content, _Parser), deepest, strict)
        return [root for root in yaml.compose_all(content, _Parser) if root.value != ""]
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line = mark.line + 1 if mark else 1
        problem = "an anchor is defined twice" if "duplicate anchor" in str(error.context) else error.problem
        raise Mistake(line, f"not valid YAML: {problem}.{_hints(content, line)}") from None
    except yaml.reader.ReaderError as error:
        what = "it has a control character" if "control" in error.reason else "not UTF-8; save the file as UTF-8"
        raise Mistake(content.count(b"\n", 0, error.position) + 1, what) from None


def plain_value(text: str) -> object:
    """Of a scalar with no quotes."""
    if not text or text in _WORDS:
        return _WORDS.get(text)
    if _NOT_FINITE.fullmatch(text):
        return math.nan
    if text[0] not in "+-0123456789" and not _FRACTION.fullmatch(text):
        return text
    digits = text.replace("_", "")
    if _INTEGER.fullmatch(digits):
        sign, unsigned = -1 if "-" in digits else 1, re.sub("[-+]", "", digits)
        number = sign * int(unsigned, 8 if unsigned.isdigit() and unsigned[0] == "0" else 0)
        # Only a number with no sign may fill all 64 bits.
        if -(2**63) <= number < (2**64 if unsigned == digits else 2**63):
            return number
    if _FLOAT.fullmatch(digits) and math.isfinite(real := float(digits)):
        return real
    return text


class _Parser(yaml.CBaseLoader):
    def resolve(self, kind: type[yaml.Node], value: str, implicit: Any) -> Any:
        is_plain = kind is yaml.ScalarNode and implicit[0]
        return _PLAIN if is_plain else super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        return self.represent_scalar(f"{_CORE}str", text, None if plain_value(text) == text else "'")


_Dumper.add_representer(str, _Dumper.represent_text)


def _json_as_yaml(content: bytes) -> bytes:
    """kubectl reads JSON as JSON: it may have tabs around it, and two escapes for a character beyond U+FFFF."""

    def joined(escape: re.Match[bytes]) -> bytes:
        return b"\\U%08x" % ord(json.loads(b'"%s"' % escape[0])) if len(escape[0]) > 2 else escape[0]

    with suppress(ValueError, RecursionError):
        json.loads(content)
        leading = content[: len(content) - len(content.lstrip())]
        return leading.replace(b"\t", b" ") + _ESCAPE.sub(joined, content.strip())
    return content


def _refuse_depth_and_tags(events: Iterable[yaml.Event], deepest: int, strict: bool) -> None:
    """On the parser's events, before anything recurses, and while a lone ! can still be seen."""
    depth = 0
    for event in events:
        line = event.start_mark.line + 1 if event.start_mark else 1
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > deepest:
            raise Mistake(line, f"nested more than {deepest} levels deep")
        known = ("str", *_TYPES_OF_TAGS) if isinstance(event, yaml.ScalarEvent) else ("map", "seq")
        if strict and (tag := getattr(event, "tag", None)) and tag not in [_CORE + name for name in known]:
            raise Mistake(line, "YAML takes a leading ! for a tag, and drops it. Put the value in quotes.")


def _hints(content: bytes, line: int) -> str:
    hint = " Indent with spaces." * (b"\t" in b"".join(content.splitlines()[line - 1 : line]))
    if (pasted := content.find("\N{NO-BREAK SPACE}".encode())) >= 0:
        pasted_line = content.count(b"\n", 0, pasted) + 1
        hint += f" Line {pasted_line} has a no-break space; type a plain one."
    return hint


class _Builder:
    def __init__(self, is_text: Callable[[Place], bool], deepest: int, most_values: int, strict: bool) -> None:
        self.document = Document()
        self._is_text, self._deepest, self._most_values, self._strict = is_text, deepest, most_values, strict
        self._values = 0

    def build(self, node: yaml.Node, place: Place, merges: int = 0) -> object:
        self.document.lines.setdefault(place, _line(node))
        self._values += 1
        # Aliases can make a small file stand for a huge or an endless value.
        if self._values > self._most_values or len(place) + merges > self._deepest:
            limits = f"{self._most_values:,} values or {self._deepest} levels"
            raise Mistake(_line(node), f"more than {limits}, aliases included")
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item, (*place, index), merges) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place, merges)
        if (value := self._scalar(node, place)) is None:
            self.document.nulls.append(place)
        return value

    def _mapping(self, node: yaml.MappingNode, place: Place, merges: int) -> dict[str, object]:
        members: dict[str, object] = {}
        own_lines: dict[str, int] = {}
        for key, value in node.value:
            name = self._key(key, place)
            if name in own_lines and self._strict:
                raise Mistake(_line(key), f"{name} is given twice, first on line {own_lines[name]}")
            own_lines[name] = _line(key)
            if (key.tag, name) != (_PLAIN, "<<"):
                self.document.lines[(*place, name)] = _line(key)
                members[name] = self.build(value, (*place, name), merges)
                continue
            merged = self._merged(value, place, merges)
            if self._strict and (overridden := [one for one in members if one in merged]):
                raise Mistake(_line(key), f"kubectl lets << override the {overridden[0]} above it. Put << first.")
            members |= merged
        return members

    def _merged(self, node: yaml.Node, place: Place, merges: int) -> dict[str, object]:
        merged: dict[str, object] = {}
        for source in node.value if isinstance(node, yaml.SequenceNode) else [node]:
            if not isinstance(built := self.build(source, place, merges + 1), dict):
                raise Mistake(_line(node), "<< takes a mapping")
            merged = built | merged
        return merged

    def _key(self, key: yaml.Node, place: Place) -> str:
        if not isinstance(key, yaml.ScalarNode):
            raise Mistake(_line(key), "a key must be a plain name; quote a value that starts with {")
        name = str(key.value)
        if self._strict and not self._is_text((*place, name)):
            value = self._scalar(key, (*place, name))
            if not isinstance(value, str) and (value is None or isinstance(value, float) or json.dumps(value) != name):
                raise Mistake(_line(key), f"to kubectl and Helm, the key {name} is not that text. Put it in quotes.")
        return name

    def _scalar(self, node: yaml.Node, place: Place) -> object:
        kind = node.tag.removeprefix(_CORE)
        if kind != _PLAIN and kind not in _TYPES_OF_TAGS:
            return node.value
        value = plain_value(node.value)
        if value is not None and self._is_text(place):
            return node.value
        if isinstance(value, float) and math.isnan(value):
            raise Mistake(_line(node), "JSON has no such number. If it is text, put it in quotes.")
        if kind != _PLAIN and not _fits_tag(value, kind):
            raise Mistake(_line(node), f"the value is no {kind}")
        return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value


def _fits_tag(value: object, kind: str) -> bool:
    return type(value) in _TYPES_OF_TAGS[kind] and not (kind == "float" and isinstance(value, int) and value >= 2**63)


def _line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1
