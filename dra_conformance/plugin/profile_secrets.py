"""What a report records of a profile, and which of its values are redacted wherever they show."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from dra_conformance import redaction
from dra_conformance.redaction import finding
from dra_conformance.redaction.finding import Secret, Suspect
from dra_conformance.redaction.redactor import Redactor
from dra_conformance.under_test.profile.model import LoadedProfile, Profile

_LAUNCH = r"(launch|previous)\."
# Only these fields are recorded as they stand. Of any other, also of a new one, the names are.
_PUBLIC = re.compile(
    r"driver|deviceClass|version|delivery|sharing|pinsCpus|statePaths|waivers|knownFailures|tolerations|nodeLabels"
    r"|claim\.(selector|tolerations)|probe\.image"
    rf"|{_LAUNCH}(files|manifests|before|images|binaries|namespace|fake|helm\.(chart|version|release|valuesFiles))"
)
# Scripts, and what the checks' own objects are made of. Most of their words are no secrets.
_MOSTLY_WORDS = re.compile(r"hooks|configs|claim\.template|probe\.command")
_OPTION = re.compile(r"--[a-z][a-z0-9.-]*(=|\Z)|-[a-z][a-z0-9.-]*=|-[a-zA-Z]\Z")
_TOO_SMALL_FOR_A_SECRET = re.compile(r"(?i:true|false|none)|\d{0,2}|\$\(\w+\)")
_LEFT_OUT = "***"
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def register(loaded: LoadedProfile) -> None:
    """Those of the profile, of its files of values and of its manifests."""
    profile = loaded.profile
    launches = [launch for launch in (profile.launch, profile.previous) if launch]
    public = [profile.driver, profile.device_class, *(launch.namespace for launch in launches)]
    redaction.add(_in_profile(_written(profile), Suspect.UNLESS_PLAIN), public)
    for launch in launches:
        for written in launch.helm.values_files if launch.helm else []:
            for values in _documents(loaded.path(written)):
                redaction.add(finding.in_data(Path(written).name, values, Suspect.UNLESS_PLAIN))
        for path in map(loaded.path, [*launch.before, *(launch.manifests or [])]):
            for file in [path, *(file for file in path.rglob("*") if file.suffix in (".yaml", ".yml", ".json"))]:
                redaction.register(*(body for body in _documents(file) if isinstance(body, dict)))


def recorded(profile: Profile) -> dict[str, Any]:
    """The same for all shards of a run, and different for profiles that differ in more than their credentials."""
    written = _written(profile)
    # A token may be issued anew for each shard, and a short password could be guessed from a digest.
    credentials = Redactor()
    credentials.keep([profile.driver, profile.device_class])
    for secret in _in_profile(written, Suspect.NAMED):
        credentials.add(secret)

    def without_credentials(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: without_credentials(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return list(map(without_credentials, value))
        return value if (text := credentials.redact(str(value))) == str(value) else text

    shown: dict[str, Any] = _shown(without_credentials(written), "")
    if shown != written:
        content = json.dumps(without_credentials(written), sort_keys=True).encode()
        shown["digest"] = hashlib.pbkdf2_hmac("sha256", content, profile.driver.encode(), 200_000, 8).hex()
    return shown


def _written(profile: Profile) -> dict[str, Any]:
    return profile.model_dump(exclude_defaults=True)


def _in_profile(data: Any, suspect: Suspect, place: str = "") -> Iterator[Secret]:
    if _PUBLIC.fullmatch(place):
        # A URL may have a password in it.
        for url in re.findall(r"""\w+://[^\s"]+""", json.dumps(data)):
            yield from finding.in_text(place, url, Suspect.NAMED)
    elif isinstance(data, dict) and re.fullmatch(r"|launch|previous|claim|probe|\w+\.helm", place):
        for key, inner in data.items():
            yield from _in_profile(inner, suspect, f"{place}.{key}".lstrip("."))
    else:
        level = min(suspect, Suspect.GENERATED) if _MOSTLY_WORDS.fullmatch(place) else suspect
        yield from finding.in_data(place, _without_programs({place.rpartition(".")[2]: data}).popitem()[1], level)


def _without_programs(data: Any) -> Any:
    """A command's first word is recorded, and names the driver in messages."""
    if isinstance(data, dict):
        return {
            key: ["", *inner[1:]] if key == "command" and isinstance(inner, list) else _without_programs(inner)
            for key, inner in data.items()
        }
    return list(map(_without_programs, data)) if isinstance(data, list) else data


def _shown(data: Any, place: str) -> Any:
    if _PUBLIC.fullmatch(place):
        return data
    if isinstance(data, dict):
        return {key: _shown(inner, f"{place}.{key}".lstrip(".")) for key, inner in data.items()}
    if isinstance(data, list):
        if re.fullmatch(rf"({_LAUNCH}(companions\.)?|probe\.)command", place):
            return [*data[:1], *map(_shown_argument, data[1:])]
        return [_shown(inner, place) for inner in data]
    return data if _TOO_SMALL_FOR_A_SECRET.fullmatch(str(data)) else _LEFT_OUT


def _shown_argument(word: str) -> str:
    option = found[0] if (found := _OPTION.match(word)) else ""
    return word if _TOO_SMALL_FOR_A_SECRET.fullmatch(word.removeprefix(option)) else option + _LEFT_OUT


def _documents(file: Path) -> list[object]:
    """With each value as it was typed. Whoever installs from a broken file reports it, and may quote it."""
    with suppress(OSError):
        content = file.read_bytes()
        try:
            return list(yaml.load_all(content, _LOADER))
        except (yaml.YAMLError, RecursionError):
            text = content.decode(errors="replace")
            redaction.add(finding.in_text(file.name, text, Suspect.GENERATED))
            values = re.findall(r"""^[ \t-]*[\w.-]+:[ \t]+["'*&!@`%{\[]*(\S.*?)["']?\s*$""", text, re.MULTILINE)
            redaction.add(
                secret._replace(origin=file.name) for secret in finding.in_data("", values, Suspect.UNLESS_PLAIN)
            )
    return []
