"""Builds the Go program in this folder, for the tests of what a driver with -race or -cover tells."""

import os
import subprocess
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from dra_conformance.paths import cache_dir
from tools.driver_run import Json

SOURCE = Path(__file__).parent


@cache
def built(*flags: str) -> Path:
    """It needs Go, and for -race a C compiler."""
    program = cache_dir() / "go-program" / "".join(["companion", *flags]).replace(" ", "")
    environment = os.environ | {"CGO_ENABLED": str(int("-race" in flags))}
    subprocess.run(["go", "build", "-buildvcs=false", *flags, "-o", program], cwd=SOURCE, env=environment, check=True)
    return program


def beside(profile: Json, arguments: Sequence[str]) -> Json:
    """The profile, with the program's build with -race and -cover as a companion."""
    companion = {"command": [str(built("-race", "-cover")), *arguments]}
    return profile | {"launch": profile["launch"] | {"companions": [companion]}}
