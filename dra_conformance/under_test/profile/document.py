"""Reads YAML or JSON as people save it, within limits, and remembers the line of every value."""

import codecs
import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from dra_conformance.errors import UsageError

Place = tuple[str | int, ...]

LARGEST_BYTES = 256_000
DEEPEST = 40
MOST_VALUES = 20_000
_BOMS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_TAG = "tag:yaml.org,2002:"


@dataclass
class Document:
    file: Path
    content: object = None
    lines: dict[Place, int] = field(default_factory=dict)

    def line_of(self, place: Place) -> int:
        """The line of the value, or of the nearest thing that holds it."""
        return next((self.lines[place[:n]] for n in range(len(place), -1, -1) if place[:n] in self.lines), 1)

    def mistake(self, line: int, what: str) -> UsageError:
        return UsageError(f"{self.file}:{line}: {what}")


def read(file: Path, is_text: Callable[[Place], bool]) -> Document:
    """Where `is_text` says so, a scalar stays as it was typed: `010`, `1.10` and `no` are not numbers or booleans."""
    document = Document(file)
    text = _text_of(document)
    try:
        _refuse_depth(document, text)
        roots = [root for root in yaml.compose_all(text, yaml.SafeLoader) if root.value != ""]
        if len(roots) > 1:
            raise document.mistake(roots[1].start_mark.line + 1, "a second YAML document starts here; a profile is one")
        if roots:
            document.content = _Builder(document, is_text).build(roots[0], ())
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        hint = " Indent with spaces." if "\\t" in str(error.problem) else ""
        if (pasted := text.find("\N{NO-BREAK SPACE}")) >= 0:
            line = text.count("\n", 0, pasted) + 1
            hint += f" Line {line} has a no-break space; type a plain one."
        # An unquoted password that begins with * or ! would be named.
        problem = re.sub(r"(alias|handle) '.*", r"\1", str(error.problem))
        raise document.mistake(mark.line + 1 if mark else 1, f"not valid YAML: {problem}.{hint}") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise document.mistake(line, f"a control character, U+{error.character:04X}, cannot be in a profile") from None
    return document


def _text_of(document: Document) -> str:
    try:
        with document.file.open("rb") as file:
            content = file.read(LARGEST_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read the profile {document.file}: {error.strerror}.") from None
    if len(content) > LARGEST_BYTES:
        raise document.mistake(1, f"a profile is at most {LARGEST_BYTES:,} bytes")
    try:
        text = content.decode(next((name for bom, name in _BOMS if content.startswith(bom)), "utf-8"))
    except UnicodeDecodeError as error:
        raise document.mistake(content.count(b"\n", 0, error.start) + 1, "not UTF-8; save the file as UTF-8") from None
    if "\t" in text:
        # JSON may be indented with tabs, which YAML forbids. In valid JSON a tab is never part of a value.
        with suppress(ValueError, RecursionError):
            json.loads(text)
            return text.replace("\t", " ")
    return text


def _refuse_depth(document: Document, text: str) -> None:
    # On the parser's events, before anything recurses.
    depth = 0
    for event in yaml.parse(text, yaml.SafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > DEEPEST:
            raise document.mistake(
                event.start_mark.line + 1 if event.start_mark else 1, f"nested more than {DEEPEST} levels deep"
            )


class _Builder:
    def __init__(self, document: Document, is_text: Callable[[Place], bool]) -> None:
        self._document, self._is_text = document, is_text
        self._scalars = yaml.SafeLoader("")
        self._values = 0

    def build(self, node: yaml.Node, place: Place, merges: int = 0) -> object:
        line = node.start_mark.line + 1
        self._document.lines.setdefault(place, line)
        self._values += 1
        # Aliases can make a small file stand for a huge or an endless value.
        if self._values > MOST_VALUES or len(place) + merges > DEEPEST:
            raise self._document.mistake(
                line, f"more than {MOST_VALUES:,} values or {DEEPEST} levels, aliases included"
            )
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item, (*place, index), merges) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place, merges)
        return self._scalar(node, place)

    def _mapping(self, node: yaml.MappingNode, place: Place, merges: int) -> dict[str, object]:
        inherited: dict[str, object] = {}
        own: dict[str, object] = {}
        for key, value in node.value:
            line = key.start_mark.line + 1
            if key.tag == f"{_TAG}merge":
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    merged = self.build(source, place, merges + 1)
                    if not isinstance(merged, dict):
                        raise self._document.mistake(line, "<< takes a mapping")
                    inherited = merged | inherited
            elif not isinstance(key, yaml.ScalarNode):
                raise self._document.mistake(line, "a key must be a plain name; quote a value that starts with {")
            elif key.value in own:
                first = self._document.lines[(*place, key.value)]
                raise self._document.mistake(line, f"{key.value} is given twice, first on line {first}")
            else:
                self._document.lines[(*place, key.value)] = line
                own[key.value] = self.build(value, (*place, key.value), merges)
        return inherited | own

    def _scalar(self, node: yaml.Node, place: Place) -> object:
        kind = node.tag.removeprefix(_TAG)
        if kind in ("str", "timestamp", "value") or (self._is_text(place) and kind in ("int", "float", "bool")):
            # JSON spells a character beyond U+FFFF as two escapes.
            return str(node.value).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        if kind in ("null", "int", "float", "bool"):
            with suppress(ValueError, KeyError):
                return self._scalars.construct_object(node)
        raise self._document.mistake(node.start_mark.line + 1, "cannot read the value with this tag; quote it")
