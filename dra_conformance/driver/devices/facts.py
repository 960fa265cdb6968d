"""What can be seen of a prepared claim, cut so small that a word which changes by itself hides no other."""

import hashlib
import hmac
import json
import re
import secrets
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from dra_conformance.driver.devices.claim_ref import ClaimRef, main_request
from dra_conformance.driver.devices.container_edits import Edit, anonymous, devices_named
from dra_conformance.redaction.finding import looks_generated, names_secret

# Besides the kinds of edit.
REPLY, FILE, STATUS, INSPECT, PROBE = "reply", "file", "status.devices", "hooks.inspect", "probe"
LINK_SETTING, EXPECTATION = "link setting", "expectation"

_MOST_LINES, _MOST_SHOWN, _DEEPEST = 2000, 8, 20
_TIME = re.compile(
    r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z| ?[+-]\d\d:?\d\d)?)?"
    r"|(?<![\w:])\d\d:\d\d:\d\d(?:\.\d{3,})?(?![\w:.])"
    # Since 1970, in seconds or in a fraction of one.
    r"|(?<![\w.])1[7-9]\d{8}(?:\d{3}){0,3}(?:\.\d+)?(?![\w.])"
)
# A driver may repeat where a configuration came from, which is none of its effect.
_SOURCE = re.compile(r"\bFrom(?:Claim|Class)\b")
_IN_WORD = r"""[^\s,;=&|"'()\[\]{}]"""
_WORD = re.compile(rf"""(?:({_IN_WORD}{{1,200}}?)["']?(?: ?= ?|: +)["']?)?((?:<[a-z ]+>|{_IN_WORD})+)""")
_HIDDEN, _KEY = "***", secrets.token_bytes(16)
_PEM = re.compile(r"-----BEGIN [A-Z ]+-----[^-]*(?:-----END [A-Z ]+-----)?")
_LOGIN = re.compile(r"(?<=://)[^/@\s]{1,200}(?=@)")
_SERIAL = re.compile(r"(?=\D*\d)[0-9a-f.-]{4,}")
# The fields that tell the items of a list apart, whose order may be a Go map's.
_ITEM_NAMES = ("name", "device", "type")


class Fact(NamedTuple):
    kind: str
    name: str
    value: str
    # The request whose devices it is about. Empty if it is about the whole claim or the node.
    request: str = ""

    def __str__(self) -> str:
        is_generated = self.kind == FILE and any(map(looks_generated, self.value.split("/")))
        value = _HIDDEN if is_generated or self.value.startswith(_HIDDEN) else self.value
        return f"{self.kind} {self.name}".strip()[:200] + (f"={value[:200]}" if value else "")


Facts = frozenset[Fact]


def listed(facts: Iterable[Fact]) -> str:
    texts = sorted(set(map(str, facts)))
    more = [f"and {len(texts) - _MOST_SHOWN} more"] * (len(texts) > _MOST_SHOWN)
    return "; ".join(texts[:_MOST_SHOWN] + more) or "nothing"


def facts_in(seen: Iterable[Edit], claim: ClaimRef, names: Mapping[str, str], request: str = "") -> Facts:
    """Each edit's value is any text. Without `request`, a fact goes to the request whose device it names.

    `names` is as for `anonymous`.
    """
    requests = {result["device"]: main_request(result) for result in claim.results}
    facts = set()
    for kind, name, text in anonymous(seen, names):
        steady = _SOURCE.sub("<source>", _TIME.sub("<time>", _PEM.sub(lambda found: _hidden(found[0]), text)))
        # A variable that is set to nothing is there all the same.
        for context, line in list(_lines(steady)) or [("", "")] * (kind not in (INSPECT, PROBE)):
            named = () if request else devices_named([Edit(kind, f"{name} {context}", line)], requests)
            owners = {requests[device] for device in named}
            owner = owners.pop() if len(owners) == 1 else request
            for key, word in list(_public_words(line, f"{name * (kind != FILE)} {context}")) or [("", "")]:
                facts.add(Fact(kind, " ".join(filter(None, [name, context, key])), word, owner))
    return frozenset(facts)


def _lines(text: str) -> Iterator[tuple[str, str]]:
    """Each with what it stands under: a path in JSON, a less indented line, or a section."""
    if "\0" in text:
        yield "sha256", hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]
        return
    if (data := _json(text)) is not None:
        yield from _flat(data, "", 0)
        return
    above: list[tuple[int, str]] = []
    for line in filter(str.strip, text.splitlines()[:_MOST_LINES]):
        depth = -1 if re.fullmatch(r"\[.*]\s*", line) else len(line) - len(line.lstrip())
        above = [entry for entry in above if entry[0] < depth]
        context = " ".join(heading for _, heading in above[:_DEEPEST] if heading)
        if (data := _json(line)) is not None:
            yield from _flat(data, context, 0)
        else:
            yield context, line
        above.append((depth, _heading(line)))


def _json(text: str) -> Any:
    try:
        return json.loads(text) if text.lstrip().startswith(("{", "[")) else None
    except (ValueError, RecursionError):
        return None


def _flat(data: Any, path: str, depth: int) -> Iterator[tuple[str, str]]:
    if depth > _DEEPEST or not isinstance(data, dict | list):
        yield path, data if isinstance(data, str) else json.dumps(data)
    elif isinstance(data, dict):
        for key, inner in data.items():
            yield from _flat(inner, f"{path}.{key}".lstrip("."), depth + 1)
    else:
        for item in data:
            name = next((item[key] for key in _ITEM_NAMES if key in item), "") if isinstance(item, dict) else ""
            yield from _flat(item, f"{path}[{_heading(str(name))}]", depth + 1)


def _public_words(line: str, under: str) -> Iterator[tuple[str, str]]:
    """From a secret's name on, the rest of its line is one hidden word."""
    if any(map(names_secret, under.split())):
        yield "", _hidden(line)
        return
    for key, word in _words(_LOGIN.sub(lambda found: _hidden(found[0]), line)):
        if names_secret(key.rpartition(" ")[2]):
            yield key, _hidden(line)
            return
        yield key, _hidden(word) if _HIDDEN in word else word


def _hidden(secret: str) -> str:
    """It can be compared within this process, and not guessed from a report."""
    return _HIDDEN + hmac.new(_KEY, secret.encode(errors="replace"), "sha256").hexdigest()[:8]


def _words(line: str) -> Iterator[tuple[str, str]]:
    """Each with its key, or else with the first word of its line and its position."""
    heading = _heading(line)
    for position, (key, word) in enumerate(_WORD.findall(line)):
        yield (key if not position else f"{heading} {key or position}".strip()), word


def _heading(line: str) -> str:
    """Nothing where the first word may be another each time."""
    found = _WORD.search(line)
    word = (found[1] or found[2]).rstrip(":") if found else ""
    return "" if looks_generated(word) or _SERIAL.fullmatch(word) else word
