"""Tells a component's refusal of a `--component-flag` from the other reasons why it may not start."""

import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from dra_conformance.errors import UsageError
from dra_conformance.options.values import as_arguments

# How a component says why it exits: before it has set up its log, and after.
_COMPLAINT = re.compile(r'(?:\bError: |"command failed" err=)(.+)')


def try_out(flags: Mapping[str, Mapping[str, str]], binaries: Mapping[str, Path]) -> None:
    """A component reads all of its flags before it prints its version."""
    for component, own in flags.items():
        command = [str(binaries[component]), *as_arguments(own), "--version"]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
        raise_if_in(done.stdout + done.stderr, component, own)


def raise_if_in(log: str, component: str, flags: Mapping[str, str]) -> None:
    """If a complaint names one of the flags, or quotes a value."""
    # A name as short as `v` would be found anywhere.
    names = [rf"(?<!\w){re.escape(name if '-' in name else f'--{name}')}(?![\w-])" for name in flags]
    values = [re.escape(f'"{part}"') for value in flags.values() for part in value.split(",") if part]
    for quoted in _COMPLAINT.findall(log):
        complaint = re.sub(r'^"(.*)"$', r"\1", quoted.strip()).replace('\\"', '"')
        if re.search("|".join([*names, *values]), complaint):
            raise UsageError(f"{component} refuses --component-flag: {complaint}")
