"""Which values of a profile, and of the files that it names, are redacted wherever they show."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from dra_conformance import redaction
from dra_conformance.driver.profile.model import LoadedProfile, Profile
from dra_conformance.driver.profile.patch import documents_in
from dra_conformance.kube import go_yaml
from dra_conformance.redaction import finding
from dra_conformance.redaction.finding import Secret, Suspect

LAUNCH = r"(launch|previous)\."
# Only these fields are known to be safe. A new one is not.
PUBLIC = re.compile(
    r"otherDeviceClasses\.(name|driver|probe\.image)|"
    r"driver|deviceClass|version|delivery|sharing|pinsCpus|statePaths|waivers|knownFailures|tolerations|nodeLabels"
    rf"|claim\.(selector|tolerations)|probe\.image|{LAUNCH}(namespace|fake|helm\.(version|release))"
    rf"|{LAUNCH}patches\.(target|options)"
)
FILES = re.compile(
    rf"demos|standIns\.files|{LAUNCH}"
    r"(files|manifests|before|images|(binaries|baseImages)(\..*)?|patches\.path|helm\.(chart|valuesFiles))"
)
_SECTIONS = re.compile(r"|launch|previous|claim|probe|standIns|\w+\.helm|configs(\.expectations)?")
_SCRIPTS = re.compile(r"hooks|standIns\.ready|probe\.command|configs\.expectations\.(inContainer|onNode)")
# What the checks' own objects are made of. Most of their words are no secrets.
_MOSTLY_WORDS = re.compile(r"configs\.(valid|invalid|expectations\.parameters)|claim\.template")


def register(loaded: LoadedProfile) -> None:
    profile = loaded.profile
    launches = [launch for launch in (profile.launch, profile.previous) if launch]
    redaction.add(_in_profile(profile.model_dump(exclude_defaults=True), Suspect.UNLESS_PLAIN), public_names(profile))
    for name, launch in (("launch", profile.launch), ("previous", profile.previous)):
        for environment in [launch.env, *(one.env for one in launch.companions)] if launch else []:
            for variable, value in environment.items():
                redaction.add(finding.in_variable(f"{name}.env.{variable}", value, variable))
    for variable, value in (entry for one in profile.stand_ins for entry in one.env.items()):
        redaction.add(finding.in_variable(f"standIns.env.{variable}", value, variable))
    for launch in launches:
        for patch in launch.patches:
            redaction.add(_in_patch("patches", loaded.text_of(patch), Suspect.UNLESS_PLAIN))
        for written in launch.helm.values_files if launch.helm else []:
            for values in _documents(loaded.path(written)):
                redaction.add(finding.in_data(Path(written).name, values, Suspect.UNLESS_PLAIN))
        for path in map(loaded.path, [*launch.before, *(launch.manifests or [])]):
            for file in [path, *(file for file in path.rglob("*") if file.suffix in (".yaml", ".yml", ".json"))]:
                redaction.register(*(body for body in _documents(file) if isinstance(body, dict)))


def public_names(profile: Profile) -> list[str]:
    """They stay whole, though a chart may put one into a variable."""
    launches = [launch for launch in (profile.launch, profile.previous) if launch]
    return [profile.driver, profile.device_class, *(launch.namespace for launch in launches)]


def credentials_in(profile: Profile) -> Iterator[Secret]:
    """The values whose names, or whose place in a URL, mark them as secrets."""
    return _in_profile(profile.model_dump(exclude_defaults=True), Suspect.NAMED)


def is_program(word: str) -> bool:
    """As opposed to a whole command line in one string."""
    return bool(re.fullmatch(r"[\w./~+-]+", word))


def _in_profile(data: Any, suspect: Suspect, place: str = "") -> Iterator[Secret]:
    if PUBLIC.fullmatch(place) or FILES.fullmatch(place):
        for url in re.findall(r"""\w+://[^\s"]+""", json.dumps(data)):
            yield from finding.in_text(place, url, Suspect.NAMED)
    elif place == "otherDeviceClasses":
        for entry in data:
            own = {key: entry[key] for key in ("configs", "probe") if key in entry}
            yield from _in_profile(own | {"claim": {"template": entry.get("template", {})}}, suspect)
    elif place.endswith(".patches"):
        for entry in data:
            yield from _in_patch(place, entry.get("patch", ""), suspect)
    elif isinstance(data, list) and place in ("configs.expectations", "standIns"):
        for entry in data:
            yield from _in_profile(entry, suspect, place)
    elif isinstance(data, dict) and _SECTIONS.fullmatch(place):
        for key, inner in data.items():
            yield from _in_profile(inner, suspect, f"{place}.{key}".lstrip("."))
    else:
        level = suspect
        if _SCRIPTS.fullmatch(place) or _MOSTLY_WORDS.fullmatch(place):
            level = min(suspect, Suspect.SCRIPT if _SCRIPTS.fullmatch(place) else Suspect.GENERATED)
        yield from finding.in_data(place, _without_programs({place.rpartition(".")[2]: data}).popitem()[1], level)


def _in_patch(origin: str, text: str, suspect: Suspect) -> Iterator[Secret]:
    """Its values, as those of a chart. What says where they go is shown in the statement."""
    with suppress(go_yaml.Mistake):
        for document in documents_in(text):
            if isinstance(document, dict):
                yield from finding.in_object(document) if document.get("kind") == "Secret" else ()
                content = {key: inner for key, inner in document.items() if key not in ("apiVersion", "kind")}
                yield from finding.in_data(origin, content, suspect)
            for operation in document if isinstance(document, list) else []:
                name = str(operation.get("path")).rpartition("/")[2]
                yield from finding.in_data(origin, {name: operation.get("value")}, suspect)


def _without_programs(data: Any) -> Any:
    """A command's first word is recorded, and names the driver in messages."""
    if isinstance(data, dict):
        return {
            key: ["", *inner[1:]] if key == "command" and _starts_with_program(inner) else _without_programs(inner)
            for key, inner in data.items()
        }
    return list(map(_without_programs, data)) if isinstance(data, list) else data


def _starts_with_program(command: Any) -> bool:
    return isinstance(command, list) and bool(command) and is_program(str(command[0]))


def _documents(file: Path) -> list[object]:
    """With each value as it was typed. Whoever installs from a broken file reports it, and may quote it."""
    with suppress(OSError):
        content = file.read_bytes()
        try:
            return [one.content for one in go_yaml.documents(content, lambda _: True, strict=False)]
        except go_yaml.Mistake:
            text = content.decode(errors="replace")
            redaction.add(finding.in_text(file.name, text, Suspect.GENERATED))
            values = re.findall(r"""^[ \t-]*[\w.-]+:[ \t]+["'*&!@`%{\[]*(\S.*?)["']?\s*$""", text, re.MULTILINE)
            redaction.add(
                secret._replace(origin=file.name) for secret in finding.in_data("", values, Suspect.UNLESS_PLAIN)
            )
    return []
