"""Replaces known secrets in text, however they were encoded or cut."""

import base64
import json
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from urllib.parse import quote, quote_plus

from dra_conformance.redaction.finding import Secret, looks_generated

# Results are full of these, so a secret that is one of them is redacted only after its name.
_COMMON = re.compile(
    r".{0,3}|[a-z]{4,5}|[\d.]{4,5}|(enabl|disabl|pass|fail|skipp)ed|(driver|device|plugin|secret|container)s?|default"
    r"|password|kubelet|kubernetes|running|pending|always|warning|namespace|resource|example|bearer|shared|exclusive"
    r"|(un)?(healthy|prepared?)|resource(slice|claim)s?|deviceclass(es)?",
    re.IGNORECASE,
)
_NO_SECRET = re.compile(r"true|false|yes|no|on|off|none|null|\d?|\W*", re.IGNORECASE)
# Every node has these, and messages name them whatever a profile says.
_NODE_FOLDER = re.compile(r"(/(var/)?run/(cdi|nri)|/etc/cdi|/var/lib/kubelet(/plugins(_registry)?)?|/dev|/sys|/proc)/?")
# A piece of a token is found from _ANCHOR characters of it, and redacted if it has _SHORTEST_PIECE.
_ANCHOR, _SHORTEST_PIECE = 8, 12
_OPAQUE = re.compile(rf"[\w+/=.-]{{{_SHORTEST_PIECE},}}")
# A secret that is longer is a file. It is looked for in pieces as long as a line of PEM.
_LONGEST_TOKEN, _SHORTEST_PIECE_OF_FILE = 4096, 64
# A signed URL has its credential here. Ours say ?plain=1.
_QUERY = re.compile(r"""(://[^\s?"'<>]{0,2000}\?)(?!plain=1#|\*\*\*)[^\s"'<>]*[^\s"'<>.,:;)\\]""")
_ORDINARY = re.compile(r"[a-z./-]*|(.)\1*")


class _Span(NamedTuple):
    start: int
    end: int
    mark: str


class Redactor:
    def __init__(self) -> None:
        self._secrets: set[tuple[str, str]] = set()
        # Each with the mark that replaces it, by some characters that a text must have to hold it, and by length.
        self._spellings: dict[str, dict[int, dict[str, str]]] = {}
        self._patterns: dict[str, dict[str, str]] = {}
        self._short_clues: set[str] = set()
        self._tokens: dict[str, str] = {}
        # Where each short run of characters stands in the tokens.
        self._anchors: dict[str, list[tuple[str, int]]] = {}
        self._kept: set[str] = set()

    def keep(self, public: Iterable[str]) -> None:
        self._kept.update(filter(None, public))

    def add(self, secret: Secret) -> bool:
        """Whether it is new."""
        value, mark = secret.value.strip(), f"[redacted: {secret.origin}]"
        if _NO_SECRET.fullmatch(value) or _NODE_FOLDER.fullmatch(value) or (value, secret.name) in self._secrets:
            return False
        self._secrets.add((value, secret.name))
        self._kept.add(mark)
        for pattern in _patterns(value, secret.name) if secret.is_whole or " " not in value else ():
            self._patterns.setdefault(self._clue(max(value.split(), key=len)), {}).setdefault(pattern, mark)
        encoded = [*_in_base64(value), *_in_base64(secret.value)] if secret.is_whole else []
        for spelling in [*encoded, *([] if _is_word(value) or _COMMON.fullmatch(value) else _escaped(value))]:
            self._spellings.setdefault(self._clue(spelling), {}).setdefault(len(spelling), {}).setdefault(
                spelling, mark
            )
        if len(value) > _LONGEST_TOKEN:
            self._add_file(value, mark)
            return True
        # Base64 of any text starts alike where the text does, so only what is random is looked for in pieces.
        if tokens := [run for run in _OPAQUE.findall(value) if looks_generated(run)]:
            for token in [*tokens, *(part for one in tokens if one == value for part in encoded)]:
                self._add_token(token, mark, _SHORTEST_PIECE if secret.is_whole else _SHORTEST_PIECE_OF_FILE // 2)
        return True

    def redact(self, text: str) -> str:
        spans = sorted(self._spans(text), key=lambda span: (span.start, -span.end))
        if not spans:
            return text
        kept = sorted(((at, at + len(public)) for public in self._kept for at in _places(public, text)), reverse=True)
        parts, done, kept_until = [], 0, 0
        for span in spans:
            while kept and kept[-1][0] <= span.start:
                kept_until = max(kept_until, kept.pop()[1])
            if span.end > max(done, kept_until):
                parts += [text[done : span.start], span.mark] if span.start >= done else []
                done = span.end
        return "".join([*parts, text[done:]])

    def _clue(self, text: str) -> str:
        """Its end: secrets of one kind tend to begin alike."""
        if len(text) < _ANCHOR:
            self._short_clues.add(text)
        return text[-_ANCHOR:]

    def _add_file(self, content: str, mark: str) -> None:
        """Its lines come as secrets of their own."""
        for token in (*_OPAQUE.findall(content), base64.b64encode(content.encode(errors="replace")).decode()):
            if len(token) > _LONGEST_TOKEN:
                self._add_token(token, mark, _SHORTEST_PIECE_OF_FILE)

    def _add_token(self, token: str, mark: str, shortest_piece: int = _SHORTEST_PIECE) -> None:
        if token not in self._tokens:
            self._tokens[token] = mark
            # This close together, every piece holds a whole anchor.
            for offset in range(0, len(token) - _ANCHOR + 1, shortest_piece - _ANCHOR):
                self._anchors.setdefault(token[offset : offset + _ANCHOR], []).append((token, offset))

    def _spans(self, text: str) -> Iterator[_Span]:
        yield from (_Span(found.end(1), found.end(), "***") for found in _QUERY.finditer(text))
        for clue, ends in self._clues_in(text).items():
            for length, marks in self._spellings.get(clue, {}).items():
                found_marks = ((end, marks.get(text[end - length : end])) for end in ends if end >= length)
                yield from (_Span(end - length, end, mark) for end, mark in found_marks if mark)
            for pattern, mark in self._patterns.get(clue, {}).items():
                yield from (_Span(*found.span(1), mark) for found in re.finditer(pattern, text))
        if self._anchors:
            yield from self._pieces(text)

    def _clues_in(self, text: str) -> dict[str, list[int]]:
        """Where each ends. One pass serves any number of secrets."""
        found = {clue: [at + len(clue) for at in _places(clue, text)] for clue in self._short_clues if clue in text}
        for end in range(_ANCHOR, len(text) + 1) if self._secrets else ():
            if (clue := text[end - _ANCHOR : end]) in self._spellings or clue in self._patterns:
                found.setdefault(clue, []).append(end)
        return found

    def _pieces(self, text: str) -> Iterator[_Span]:
        """What is left of tokens in text that was cut or wrapped."""
        reached: dict[tuple[str, int], int] = {}
        for place in (place for run in _OPAQUE.finditer(text) for place in range(run.start(), run.end() - _ANCHOR + 1)):
            for token, offset in self._anchors.get(text[place : place + _ANCHOR], ()):
                shift, start, end = place - offset, place, place + _ANCHOR
                if end <= reached.get((token, shift), 0):
                    continue
                while start > max(shift, 0) and text[start - 1] == token[start - 1 - shift]:
                    start -= 1
                while end < min(len(text), shift + len(token)) and text[end] == token[end - shift]:
                    end += 1
                reached[token, shift] = end
                if end - start >= _SHORTEST_PIECE and not _ORDINARY.fullmatch(text[start:end]):
                    yield _Span(start, end, self._tokens[token])


def _is_word(value: str) -> bool:
    return len(value) < 12 and (value.isalpha() or value.isdecimal())


def _patterns(value: str, name: str) -> Iterator[str]:
    """Group 1 is the secret."""
    exact = re.escape(value)
    if _COMMON.fullmatch(value):
        if name := name.lstrip("-"):
            yield rf"""(?i:{re.escape(name)})(?:[\\"']*[ \t]*[=:][ \t]*|\s+value: )[\\"']*({exact})(?!\w)"""
            yield rf"-{re.escape(name)} +({exact})(?!\w)"
    elif _is_word(value):
        # Not as part of a longer word, though it may follow an escaped line break or a colour.
        yield rf"(?:(?<![^\W_])|(?<=\\[nrt])|(?<=\dm))({exact})(?![^\W_])"
    elif " " in value and len(value) < 1000:
        # YAML folds long lines at spaces.
        yield "(" + r"\s+".join(map(re.escape, value.split())) + ")"


def _escaped(value: str) -> set[str]:
    """As JSON, Go, Python, YAML, a shell or a URL quotes it, also within another quoted text."""
    as_json = json.dumps(value, ensure_ascii=False)[1:-1]
    as_go = re.sub("[<>&]", lambda found: f"\\u{ord(found[0]):04x}", as_json)
    raw = value.encode(errors="replace")
    once = {value, as_json, as_go, json.dumps(value)[1:-1], repr(value)[1:-1], repr(raw)[2:-1]}
    once |= {value.replace("'", quoted) for quoted in ("''", "\\'", "'\\''", "'\"'\"'")}
    twice = {again for one in once for again in (json.dumps(one)[1:-1], repr(one)[1:-1])}
    return once | twice | {quote(raw), quote(raw, safe=""), quote_plus(raw)}


def _in_base64(value: str) -> Iterator[str]:
    """On its own, and at each alignment within a longer text, without the characters that its neighbours share."""
    raw = value.encode(errors="replace")
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        found = [encode(raw).decode()]
        for shift, shared in enumerate((0, 2, 3)):
            found.append(encode(bytes(shift) + raw).decode()[shared : (shift + len(raw)) * 4 // 3])
        yield from (spelling for spelling in found if len(spelling) >= 8)


def _places(part: str, text: str) -> Iterator[int]:
    place = text.find(part)
    while place >= 0:
        yield place
        place = text.find(part, place + 1)
