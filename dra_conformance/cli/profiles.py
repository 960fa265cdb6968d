"""`init` and `validate`: write a profile, and check one."""

import json
from pathlib import Path
from string import Template
from typing import Annotated

import typer

from dra_conformance.errors import UsageError
from dra_conformance.text import printable

_EXAMPLE = "gpu.example.com"


def init(
    file: Annotated[Path, typer.Argument(help="Where to write it; - prints it.")] = Path("profile.yaml"),
    driver_name: Annotated[str, typer.Option(metavar="NAME", help="The driver's name.")] = _EXAMPLE,
    device_class: Annotated[str | None, typer.Option(metavar="NAME", help="Its class, if named otherwise.")] = None,
) -> None:
    """Write a commented profile to start from."""
    from dra_conformance.under_test.profile import reading

    profile = reading.of_installed_driver(driver_name, device_class or driver_name.lower()).profile
    template = Template(Path(reading.__file__).with_name("template.yaml").read_text())
    text = template.substitute(driver=profile.driver, device_class=profile.device_class)
    if file == Path("-"):
        print(text, end="")
        return
    try:
        with file.open("x") as written:
            written.write(text)
    except FileExistsError:
        raise UsageError(f"{file} exists, and is left as it is. Name another file.") from None
    except OSError as error:
        raise UsageError(f"Cannot write {file}: {error.strerror}.") from None
    print(f"Wrote {file}. Say in it how to launch the driver, then: dra-conformance run --driver {file}")


def validate(
    file: Annotated[Path | None, typer.Argument(metavar="PROFILE", show_default=False)] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the profile as it was understood.")] = False,
    schema: Annotated[bool, typer.Option("--schema", help="Print the JSON Schema of profiles, for editors.")] = False,
) -> None:
    """Check a profile. Needs no cluster."""
    from dra_conformance.under_test.launch import manifests
    from dra_conformance.under_test.profile import model, reading

    if schema:
        print(json.dumps(model.json_schema(), indent=1))
        return
    if file is None:
        raise UsageError("Name the profile to check.")
    loaded = reading.load(file)
    profile = loaded.profile
    for launch in filter(None, (profile.launch, profile.previous)):
        manifests.from_files(loaded, [*launch.before, *(launch.manifests or [])])
    if as_json:
        print(profile.model_dump_json(indent=1, exclude_defaults=True))
    else:
        print(printable(f"{file} is valid: driver {profile.driver}, class {profile.device_class}."))
