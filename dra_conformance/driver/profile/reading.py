"""From a file to a checked profile. Every mistake gets its file, its line and a suggestion."""

import os
import re
import shutil
import tarfile
import typing
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from dra_conformance.catalogue import checks
from dra_conformance.driver.profile.model import Launch, LoadedProfile, Profile, source_and_path
from dra_conformance.driver.profile.patch import mistake_in
from dra_conformance.errors import UsageError
from dra_conformance.kube import go_yaml
from dra_conformance.kube.go_yaml import Document, Place
from dra_conformance.text import suggestion

Mistake = tuple[Place, str]

_LARGEST_BYTES, _DEEPEST = 256_000, 40
_MOST_SHOWN = 10
_RAW_FIELDS = ("values", "template", "tolerations", "valid", "invalid")
_LISTS_OF_SECTIONS = ("otherDeviceClasses", "companions", "expectations", "standIns", "patches")
_NAMED_BY_USER = ("env", "nodeLabels", "binaries", "baseImages")
# No image's name starts like a path.
_ARCHIVE = re.compile(r"^[./~]|\.(tar|tar\.gz|tgz)$")
_WORDING = {
    "list_type": "must be a list, such as [first, second]",
    "dict_type": "must be a mapping, such as {key: value}",
    "model_type": "must be a mapping of fields",
    "string_type": "must be text",
    "bool_type": "must be true or false",
    "too_short": "must not be empty",
    "string_pattern_mismatch": "must not be blank, nor hold a character that cannot be passed on",
}


def load(file: Path) -> LoadedProfile:
    read = _read(file)
    profile = _validated(file, read)
    loaded = LoadedProfile(profile=profile, folder=file.absolute().parent, file=file.absolute())
    if mistakes := [*_unknown_checks(profile), *_unclear_known_failures(profile), *_missing_files(loaded)]:
        raise _all_of(mistakes, file, read)
    return loaded


def parse(file: Path) -> Profile:
    """Without a look at the files and the checks that it names."""
    return _validated(file, _read(file))


def _read(file: Path) -> Document:
    try:
        with file.open("rb") as opened:
            content = opened.read(_LARGEST_BYTES + 1)
        if len(content) > _LARGEST_BYTES:
            raise go_yaml.Mistake(1, f"a profile is at most {_LARGEST_BYTES:,} bytes")
        first, *others = list(go_yaml.documents(content, _is_text, deepest=_DEEPEST)) or [Document()]
        if others:
            raise go_yaml.Mistake(others[0].line_of(()), "a second YAML document starts here; a profile is one")
    except OSError as error:
        raise UsageError(f"Cannot read the profile {file}: {error.strerror}.") from None
    except go_yaml.Mistake as mistake:
        raise UsageError(f"{file}:{mistake.line}: {mistake}") from None
    return first


def _validated(file: Path, read: Document) -> Profile:
    if not isinstance(read.content, dict):
        what = "a profile is a mapping with driver and deviceClass. `dra-conformance init` writes one."
        raise UsageError(f"{file}:1: {what}")
    # Unlike any other, this field's default is the least careful choice.
    if blank := [place for place in read.nulls if place[0] == "claim" and place[-1] in ("selector", "selectors")]:
        raise _all_of(
            [(place, "it is empty. To test on every device, remove the line.") for place in blank], file, read
        )
    try:
        return Profile.model_validate(_without_empty_fields(read.content, ()))
    except ValidationError as error:
        raise _all_of([_explain(detail) for detail in error.errors()], file, read) from None


def _all_of(mistakes: list[Mistake], file: Path, read: Document) -> UsageError:
    mistakes = sorted(mistakes, key=lambda mistake: read.line_of(mistake[0]))
    lines = [f"{file}:{read.line_of(place)}: {_dotted(place)}{what}" for place, what in mistakes]
    more = [f"and {len(lines) - _MOST_SHOWN} more"] if len(lines) > _MOST_SHOWN else []
    return UsageError("\n".join(lines[:_MOST_SHOWN] + more))


def of_installed_driver(driver: str, device_class: str) -> LoadedProfile:
    try:
        profile = Profile.model_validate({"driver": driver, "deviceClass": device_class})
    except ValidationError as error:
        place, what = _explain(error.errors()[0])
        raise UsageError(f"{'--driver-name' if place == ('driver',) else '--device-class'}: {what}") from None
    return LoadedProfile(profile=profile, folder=Path.cwd())


def _is_raw(place: Place) -> bool:
    if place[:1] == ("otherDeviceClasses",):
        # An entry's fields are read as the profile's own.
        return _is_raw(place[2:])
    if place[:1] == ("standIns",):
        return False
    if place[:2] == ("configs", "expectations"):
        return place[3:4] == ("parameters",)
    return not set(place[:2]) & set(_NAMED_BY_USER) and any(part in _RAW_FIELDS for part in place[:3])


def _is_text(place: Place) -> bool:
    is_switch = place in (("sharing",), ("pinsCpus",)) or place[1:] == ("helm", "plainHttp")
    return not (_is_raw(place) or is_switch or (place[1:2], place[3:4]) == (("patches",), ("options",)))


def _without_empty_fields(value: object, place: Place) -> object:
    """A key whose lines are all commented out reads as null, and means the default."""
    if isinstance(value, list) and place[-1] in _LISTS_OF_SECTIONS and not _is_raw(place):
        return [_without_empty_fields(inner, (*place, index)) for index, inner in enumerate(value)]
    if not isinstance(value, dict) or _is_raw(place):
        return value
    if place and place[-1] in ("env", "nodeLabels"):
        return {name: "" if text is None else text for name, text in value.items()}
    kept = {key: _without_empty_fields(inner, (*place, key)) for key, inner in value.items()}
    return {key: inner for key, inner in kept.items() if inner is not None or key not in _fields_at(place)}


def _explain(detail: ErrorDetails) -> Mistake:
    place = tuple(part for part in detail["loc"] if part != "[key]")
    if detail["type"] == "extra_forbidden":
        name, fields = str(place[-1]), _fields_at(place[:-1])
        homes = [_dotted((*home, name)).rstrip(": ") for home in _sections() if name in _fields_at(home)]
        hint = suggestion(name, fields) or (f" Did you mean {homes[0]}?" if homes else f" Here go {', '.join(fields)}.")
        return place, f"no such field.{hint}"
    if detail["type"] == "missing":
        return place, "this field is required."
    if detail["type"] == "value_error":
        return place, f"{detail['ctx']['error']}."
    return place, f"{_WORDING.get(detail['type'], detail['msg'].replace('Input should', 'must'))}."


def _sections() -> list[Place]:
    return [(), *((name,) for name in _fields_at(())), ("launch", "helm")]


def _fields_at(place: Place) -> list[str]:
    model: type[BaseModel] | None = Profile
    for part in place:
        if isinstance(part, str) and model:
            field = next((field for field in model.model_fields.values() if field.alias == part), None)
            options = _types_in(field.annotation) if field else []
            model = next((kind for kind in options if isinstance(kind, type) and issubclass(kind, BaseModel)), None)
    return [str(field.alias) for field in model.model_fields.values()] if model else []


def _types_in(annotation: object) -> list[object]:
    return [annotation, *(inner for one in typing.get_args(annotation) for inner in _types_in(one))]


def _dotted(place: Place) -> str:
    path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place).removeprefix(".")
    return f"{path}: " if path else ""


def _unknown_checks(profile: Profile) -> Iterator[Mistake]:
    named = {"waivers": [one.check for one in profile.waivers]}
    named["knownFailures"] = [one.check for one in profile.known_failures]
    for field, ids in named.items():
        for index, check_id in enumerate(ids):
            known = [check.id for check in checks.catalogue() if check.suite == checks.CONFORMANCE]
            if check_id not in known:
                hint = suggestion(check_id.upper(), known)
                yield (field, index, "check"), f"no conformance check has the id {check_id!r}.{hint}"


def _unclear_known_failures(profile: Profile) -> Iterator[Mistake]:
    for index, entry in enumerate(profile.known_failures):
        if any(earlier.check == entry.check for earlier in profile.known_failures[:index]):
            yield ("knownFailures", index, "check"), f"{entry.check} is listed twice. Give one entry all its findings."
        elif not entry.findings and any(check.id == entry.check and check.is_sweep for check in checks.catalogue()):
            how = "`dra-conformance known-failures` writes them."
            yield ("knownFailures", index), f"{entry.check} is a sweep, so list its known `findings`. {how}"


def _missing_files(loaded: LoadedProfile) -> Iterator[Mistake]:
    for index, path in enumerate(map(loaded.path, loaded.profile.demos)):
        if not os.path.exists(path):
            yield ("demos", index), f"{path} does not exist. Paths are relative to the profile."
        elif os.path.isfile(path / "Chart.yaml"):
            yield ("demos", index), f"{path} is a Helm chart. Name a folder of the manifests that it renders."
    for index, stand_in in enumerate(loaded.profile.stand_ins):
        if problem := _program_problem(loaded, stand_in.command[0]):
            yield ("standIns", index, "command", 0), problem
        for number, path in enumerate(map(loaded.path, stand_in.files)):
            if not os.path.exists(path):
                yield ("standIns", index, "files", number), f"{path} does not exist. Paths are relative to the profile."
    for section in ("launch", "previous"):
        launch: Launch | None = getattr(loaded.profile, section)
        if launch is None:
            continue
        if launch.command and (problem := _program_problem(loaded, launch.command[0])):
            yield (section, "command", 0), problem
        for index, companion in enumerate(launch.companions):
            if problem := _program_problem(loaded, companion.command[0]):
                yield (section, "companions", index, "command", 0), problem
        for index, image in enumerate(launch.images):
            if os.path.isfile(loaded.path(image)) and not _is_archive(loaded.path(image)):
                hint = "To make an image from a program, give `binaries: {IMAGE: [PROGRAM]}`."
                yield (section, "images", index), f"{loaded.path(image)} is not an image archive. {hint}"
        yield from (((section, "patches", index), what) for index, what in _bad_patches(loaded, launch))
        named: dict[Place, list[str]] = {
            (name,): getattr(launch, name) or [] for name in ("files", "manifests", "before")
        }
        if launch.helm:
            named["helm", "valuesFiles"] = launch.helm.values_files
            named["helm", "chart"] = [] if "://" in launch.helm.chart else [launch.helm.chart]
        named["images",] = [image if _ARCHIVE.search(image) else "." for image in launch.images]
        for image, base in launch.base_images.items():
            named["baseImages", image] = [base] if _ARCHIVE.search(base) else []
        for image, entries in launch.binaries.items():
            named["binaries", image] = [source_and_path(entry)[0] for entry in entries]
        for place, paths in named.items():
            for index, written in enumerate(paths):
                if not os.path.exists(loaded.path(written)):
                    is_single = place[-1] == "chart" or place[0] == "baseImages"
                    where = (section, *place) if is_single else (section, *place, index)
                    yield where, f"{loaded.path(written)} does not exist. Paths are relative to the profile."


def _bad_patches(loaded: LoadedProfile, launch: Launch) -> Iterator[tuple[int, str]]:
    for index, patch in enumerate(launch.patches):
        try:
            if mistake := mistake_in(patch, loaded.text_of(patch)):
                yield index, mistake
        except OSError as error:
            yield index, f"cannot read {error.filename}: {error.strerror}. Paths are relative to the profile."


def _is_archive(file: Path) -> bool:
    # containerd also reads zstd, and tarfile does not.
    return file.suffix in (".zst", ".zstd") or not os.access(file, os.R_OK) or tarfile.is_tarfile(file)


def program_of(loaded: LoadedProfile, written: str) -> Path | None:
    """As a shell would find it: by its path if it has a slash, else on PATH."""
    found = loaded.path(written) if "/" in written else shutil.which(written)
    return Path(os.path.abspath(found)) if found else None


def _program_problem(loaded: LoadedProfile, written: str) -> str | None:
    program = program_of(loaded, written)
    if program is None:
        beside = f" Did you mean ./{written}?" if os.path.isfile(loaded.path(written)) else ""
        return f"{written!r} is not on PATH.{beside}"
    if not os.path.isfile(program):
        spaced = " Give each argument as an item of its own." if " " in written else ""
        return f"{program} is not a file. Paths are relative to the profile.{spaced}"
    return None if os.access(program, os.X_OK) else f"{program} is not executable. Run chmod +x on it."
