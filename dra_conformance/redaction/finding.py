"""Decides which values are secrets: by where they stand, by their names, and by how they look."""

import base64
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from enum import IntEnum
from typing import Any, NamedTuple
from urllib.parse import unquote


class Secret(NamedTuple):
    # Shown in its place, so that whoever has the profile can still read the results.
    origin: str
    value: str
    # What it was assigned to. A value as common as `admin` is redacted only where it follows this.
    name: str = ""
    # If not, it is one of many parts of a large secret, and is looked for in fewer spellings.
    is_whole: bool = True


class Suspect(IntEnum):
    """Which values of a place count as secrets. Each level includes those before it."""

    NAMED = 1
    GENERATED = 2
    # Any word that is not like a program, an option, a path or a name.
    SCRIPT = 3
    UNLESS_PLAIN = 4


_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_WORD = re.compile(
    r".*(secret|passw(or)?d|passphrase|token|credential|licen[sc]e|(api|access|private)key|dockerc(onfigjson|fg))s?"
    r"|(pass|pwd?|psk|pin|key|auth|authorization|bearer|cookie|cred)s?"
)
# As in secretName and tokenFile.
_REFERRING_WORD = re.compile(r"name|namespace|file|path|dir|ref|type|mode|method|enabled|url|server|seconds|cpus")
# Under these fields stand Kubernetes' own words, and names that its objects show anyway.
_KUBERNETES_FIELD = re.compile(
    r"tolerations|affinity|\w*[sS]elector|resources|\w*[iI]mage|imagePullSecrets|\w*[pP]ullPolicy|\w*[sS]ecurityContext"
    r"|\w*[sS]trategy|\w*[lL]abels|priorityClassName|\w*[nN]ameOverride|namespaceOverride|valueFrom|\w+Ref|volumes"
    r"|volumeMounts"
)
_NAMING_FIELDS = ("name", "namespace", "kind", "apiVersion", "type", "tag", "repository")
_PLAIN = re.compile(
    r"((unix|file)://)?\.{0,2}(/[\w.@-]*)+"  # a path
    r"|[a-z0-9-]+(\.[a-z0-9-]+)+(:\d+)?(/[a-z0-9_./-]*)?(:[\w.-]+)?"  # a host, an image, a label or a version
    r"|https?://[a-z0-9.-]+(:\d+)?/?"  # a site: the path of a URL may be all that guards it
    r"|[\w.]*:\d+|[\d.]+[a-zA-Z]{1,2}"  # an address; a quantity or a duration
    r"|\$[({]?\w+[)}]?"  # a variable
)
_VALUE = r"""(?:"([^"\n]*)"|'([^'\n]*)'|((?:(?i:bearer|basic|token) +)?[^\s"',;&]{1,4096}))"""
_ASSIGNMENT = re.compile(rf"""(?<![\w.-])(?=([\w.-]+)(?:\\?["']?[ \t]*[=:][ \t]*){_VALUE})""")
_OPTION = re.compile(rf"(?<!\S)(?=(--?[a-zA-Z][\w.-]*)[ \t]+(?!-){_VALUE})")
_SCHEME = re.compile(r"""\b(?:Bearer|bearer|Basic)\s+([^\s"']+)""")
_LOGIN = re.compile(r"""(?:://|(?<!\S)(?:-u|--user)[ =]["']?)(?:[^\s/:@"']*:([^\s/@"']+)|([^\s/:@"']+)@)""")
_QUERY = re.compile(r"""://[^\s?"']{0,2000}\?([^\s"'#]+)""")
_SHELL_WORD = re.compile(r"""[^\s"'`;|&<>()=]+""")
_NAME_IN_SCRIPT = re.compile(
    r"[a-z]*([A-Z][a-z]{2,}){1,5}(\.[a-z]+)?|-*[A-Z]?[a-z_.,:+-]*(-?\d{1,3})?|[\d.,:]*[a-zA-Z]{0,2}|.*[$/*].*"
)
_RUN = re.compile(r"(?<!sha256:)(?<![\w+-])[\w+-]{10,}=*")
_LARGE = 16_384
_PEM_MARK = re.compile(r"-----[A-Z ]+-----")


def names_secret(name: str) -> bool:
    words = [word.lower() for word in _WORD.findall(name)]
    return any(map(_SECRET_WORD.fullmatch, words)) and not _REFERRING_WORD.fullmatch(words[-1])


def looks_generated(text: str) -> bool:
    """Like a token, and unlike `x86_64`, `v1alpha1` or `SpacePartitioning`."""
    changes = len(re.findall(r"(?<=[a-zA-Z])\d|(?<=\d)[a-zA-Z]|(?<=[a-z])[A-Z](?![a-z]{2})", text))
    return len(text) >= 10 and changes >= 4


def in_object(body: Mapping[str, Any]) -> Iterator[Secret]:
    origin = f"{body.get('kind')} {_mapping(body.get('metadata')).get('name')}"
    if body.get("kind") == "Secret":
        for key, value in _mapping(body.get("stringData")).items():
            yield from certain(f"{origin}, {key}", str(value), str(key))
        for key, value in _mapping(body.get("data")).items():
            yield from certain(f"{origin}, {key}", _decoded(str(value)) or str(value), str(key))
            yield Secret(f"{origin}, {key}", str(value), str(key))
    elif isinstance(items := body.get("items"), list):
        for item in items:
            yield from in_object(_mapping(item))
    elif body.get("kind") != "CustomResourceDefinition":
        for field in ("spec", "data"):
            yield from (one._replace(origin=origin) for one in in_data("", body.get(field), Suspect.NAMED))
        for variable in _variables(body.get("spec")):
            name, value = str(variable.get("name")), str(variable.get("value") or "")
            yield from _in_value(f"{origin}, {name}", value, Suspect.UNLESS_PLAIN, name)


def _variables(data: object) -> Iterator[dict[Any, Any]]:
    """Those of every container's `env`."""
    for key, inner in data.items() if isinstance(data, dict) else enumerate(data) if isinstance(data, list) else ():
        yield from map(_mapping, inner) if key == "env" and isinstance(inner, list) else _variables(inner)


def in_data(origin: str, data: object, suspect: Suspect, name: str = "") -> Iterator[Secret]:
    """In JSON data that stands under this name."""
    if isinstance(data, dict):
        for key, inner in data.items():
            # An environment variable, as a pod's spec has it.
            own_name = str(data.get("name", key) if key == "value" else key)
            if not _KUBERNETES_FIELD.fullmatch(str(key)):
                level = min(suspect, Suspect.GENERATED) if key in _NAMING_FIELDS else suspect
                yield from in_data(f"{origin}.{key}", inner, level, own_name)
            else:
                # Charts put a registry's password beside the image.
                yield from in_data(f"{origin}.{key}", _without_keys(inner), Suspect.NAMED)
    elif isinstance(data, list):
        for index, (before, inner) in enumerate(zip([None, *data], data, strict=False)):
            is_argument = isinstance(before, str) and re.fullmatch(r"-[\w.-]+", before) and str(inner)[:1] != "-"
            yield from in_data(f"{origin}[{index}]", inner, suspect, str(before) if is_argument else name)
    elif isinstance(data, str | int | float) and not isinstance(data, bool):
        yield from _in_value(origin, str(data), suspect, name)


def in_text(origin: str, text: str, suspect: Suspect) -> Iterator[Secret]:
    """In a script, a URL or a file of any format."""
    for found in (*_ASSIGNMENT.finditer(text), *_OPTION.finditer(text)):
        name, value = found[1], found[2] or found[3] or found[4] or ""
        if names_secret(name) and not _is_reference(value):
            yield from _with_decoded(Secret(origin, value, name))
    for found in (*_SCHEME.finditer(text), *_LOGIN.finditer(text)):
        if not _is_reference(value := found[found.lastindex or 0]):
            yield from _with_decoded(Secret(origin, value))
            yield Secret(origin, unquote(value))
    for value in (part.partition("=")[2] for query in _QUERY.findall(text) for part in query.split("&")):
        yield from (Secret(origin, one) for one in (value, unquote(value)) if len(value) >= 8)
    if suspect >= Suspect.GENERATED:
        yield from (Secret(origin, run) for run in _RUN.findall(text) if looks_generated(run))
    if suspect == Suspect.SCRIPT:
        yield from _in_script(origin, text)


def in_variable(origin: str, value: str, name: str) -> Iterator[Secret]:
    """Any value of the environment, however plain it looks. $(VARIABLES) in it are filled in before it shows."""
    for part in filter(None, re.split(r"\$\(\w+\)", value)):
        yield from certain(origin, part, name)


def _in_script(origin: str, script: str) -> Iterator[Secret]:
    # A shell that traces or fails prints a whole line.
    yield from (Secret(origin, line) for line in map(str.strip, script.splitlines()) if " " in line and len(line) >= 12)
    for found in _SHELL_WORD.finditer(script):
        word, is_assigned_to = found[0], script[found.end() : found.end() + 1] == "="
        # As in mysql -pSECRET.
        if glued := re.fullmatch(r"-[a-zA-Z]([^$/.].{5,})", word):
            yield Secret(origin, glued[1])
            yield Secret(origin, word)
        elif ("://" in word and not _PLAIN.fullmatch(word)) or (
            len(word) >= 6 and not (is_assigned_to or _NAME_IN_SCRIPT.fullmatch(word) or _PLAIN.fullmatch(word))
        ):
            yield Secret(origin, word)


def certain(origin: str, value: str, name: str) -> Iterator[Secret]:
    """The value, and the parts of it that a driver may print on their own."""
    yield from _with_decoded(Secret(origin, value, name))
    yield from _in_parts(origin, value)
    if decoded := _decoded(value):
        yield from _in_parts(origin, decoded)


def _in_parts(origin: str, value: str) -> Iterator[Secret]:
    return (one._replace(is_whole=len(value) <= _LARGE) for one in _parts(origin, value))


def _parts(origin: str, value: str) -> Iterator[Secret]:
    yield from in_text(origin, value, Suspect.GENERATED)
    lines = (line.strip() for line in value.splitlines() if not _PEM_MARK.search(line))
    yield from (Secret(origin, line) for line in lines if len(line) >= 12 and not _PLAIN.fullmatch(line))
    with suppress(ValueError, RecursionError):
        yield from (one._replace(origin=origin) for one in in_data("", _mapping(json.loads(value)), Suspect.NAMED))


def _in_value(origin: str, value: str, suspect: Suspect, name: str) -> Iterator[Secret]:
    if option := re.fullmatch(r"(-[\w.-]+)=(.*)", value, re.DOTALL):
        name, value = option[1], option[2]
    if names_secret(name) and not _is_reference(value):
        yield from certain(origin, value, name)
        return
    yield from in_text(origin, value, suspect)
    # Words and numbers below this length are settings far more often than passwords.
    shortest = 8 if value.isalpha() or value.isdecimal() else 6
    is_plain = len(value) < shortest or _PLAIN.fullmatch(value) or re.fullmatch(r"--[a-z-]+", value)
    if suspect == Suspect.UNLESS_PLAIN and not is_plain:
        yield from certain(origin, value, name)


def _without_keys(data: object) -> object:
    """Those of taints and labels, which are no secrets."""
    if isinstance(data, dict):
        return {key: _without_keys(inner) for key, inner in data.items() if key not in ("key", "topologyKey")}
    return list(map(_without_keys, data)) if isinstance(data, list) else data


def _is_reference(value: str) -> bool:
    return bool(re.fullmatch(r"((?i:bearer|basic|token) +)?\$(\(\w+\)?|\{\w+\}|[A-Z_]+)|(/[a-z0-9_.-]+){2,}", value))


def _with_decoded(secret: Secret) -> Iterator[Secret]:
    yield secret
    if len(secret.value) >= 8 and (decoded := _decoded(secret.value)):
        yield secret._replace(value=decoded)
        # As in basic authentication.
        if login := re.fullmatch(r"[\w.@-]+:(\S+)", decoded):
            yield secret._replace(value=login[1])


def _decoded(value: str) -> str | None:
    """The text that this is the base64 of."""
    with suppress(ValueError):
        text = base64.b64decode("".join(value.split()), validate=True).decode()
        return text if "".join(text.split()).isprintable() else None
    return None


def _mapping(value: object) -> dict[Any, Any]:
    return value if isinstance(value, dict) else {}
