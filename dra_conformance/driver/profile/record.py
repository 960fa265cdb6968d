"""What a result records of a profile: the fields that are known to be safe, and of all others only the names."""

import hashlib
import json
import re
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

from dra_conformance.driver.profile import secret_values
from dra_conformance.driver.profile.model import Profile, source_and_path
from dra_conformance.driver.profile.secret_values import FILES, LAUNCH, PUBLIC
from dra_conformance.redaction.redactor import Redactor

_COMMAND = re.compile(rf"({LAUNCH}(companions\.)?|probe\.|standIns\.)command")
_OPTION = re.compile(r"--[a-z][a-z0-9.-]*(=|\Z)|-[a-z][a-z0-9.-]*=|-[a-zA-Z]\Z")
_TOO_SMALL_FOR_A_SECRET = re.compile(r"(?i:true|false|none)|\d{0,2}|\$\(\w+\)")
_LEFT_OUT = "***"


def recorded(profile: Profile, patch_files: Sequence[str] = ()) -> dict[str, Any]:
    """The same for all shards of a run, and different for profiles that differ in more than their credentials."""
    written = profile.model_dump(exclude_defaults=True)
    # A token may be issued anew for each shard, and a short password could be guessed from a digest.
    credentials = Redactor()
    credentials.keep([profile.driver, profile.device_class])
    for secret in secret_values.credentials_in(profile):
        credentials.add(secret)

    def portable(value: Any, place: str) -> Any:
        if isinstance(value, dict):
            return {key: portable(inner, f"{place}.{key}".lstrip(".")) for key, inner in value.items()}
        if isinstance(value, list):
            is_command = _COMMAND.fullmatch(place)
            return [portable(_file(one) if is_command and not n else one, place) for n, one in enumerate(value)]
        value = _file(value) if FILES.fullmatch(place) else value
        return value if (text := credentials.redact(str(value))) == str(value) else text

    without_credentials = portable(written, "")
    shown: dict[str, Any] = _shown(without_credentials, "")
    if shown != written or patch_files:
        content = "\0".join(
            [json.dumps(without_credentials, sort_keys=True), *map(credentials.redact, patch_files)]
        ).encode()
        shown["digest"] = hashlib.pbkdf2_hmac("sha256", content, profile.driver.encode(), 200_000, 8).hex()
    return shown


def _file(written: str) -> str:
    """A path within the profile's folder stays. Of any other, and of a URL's, only the last part does."""
    if url := re.match(r"(\w+://)(?:[^/]*@)?([^/?#]*)([^?#]*)", written):
        return f"{url[1]}{url[2]}/.../{PurePosixPath(url[3]).name}"
    source = source_and_path(written)[0]
    is_outside = source.startswith(("/", "~", "../")) and " " not in PurePosixPath(source).name
    return f".../{PurePosixPath(source).name}{written.removeprefix(source)}" if is_outside else written


def _shown(data: Any, place: str) -> Any:
    if PUBLIC.fullmatch(place) or FILES.fullmatch(place):
        return data
    if isinstance(data, dict):
        return {key: _shown(inner, f"{place}.{key}".lstrip(".")) for key, inner in data.items()}
    if isinstance(data, list):
        if _COMMAND.fullmatch(place):
            return [data[0] if secret_values.is_program(data[0]) else _LEFT_OUT, *map(_shown_argument, data[1:])]
        return [_shown(inner, place) for inner in data]
    is_variable = "env" in place.split(".")
    return data if _TOO_SMALL_FOR_A_SECRET.fullmatch(str(data)) and not is_variable else _LEFT_OUT


def _shown_argument(word: str) -> str:
    option = found[0] if (found := _OPTION.match(word)) else ""
    return word if _TOO_SMALL_FOR_A_SECRET.fullmatch(word.removeprefix(option)) else option + _LEFT_OUT
