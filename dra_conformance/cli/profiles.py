"""`init` and `validate`: write a profile, and check one."""

import json
from pathlib import Path
from string import Template
from typing import Annotated

import typer

from dra_conformance.errors import UsageError
from dra_conformance.text import printable

_EXAMPLE = "gpu.example.com"
_LAUNCH = """\
# How to start the driver: one of command, manifests and helm. Without launch, it is already installed.
# launch:
#   command: [./bin/kubeletplugin, --node-name=$(NODE_NAME)]   # NODE_NAME and KUBECONFIG are set
#   env: {LOG_LEVEL: debug}
#   companions: [{command: [./bin/controller]}]
#
#   manifests: [./deploy]             # files, folders or kustomize folders
#
#   helm:
#     chart: ./charts/driver
#     values: {image: {tag: dev}}
#
#   namespace: dra-driver
#   before: [./prerequisites.yaml]    # objects to create first
#   binaries: {example.com/driver: [./bin/kubeletplugin]}   # makes the image that the pods name
#   baseImages: {example.com/driver: debian:13}             # to put those on, in place of busybox
#   images: [example.com/driver:dev]  # from the local engine, or archives
#   patches: [{target: {kind: DaemonSet}, path: ./fake-sysfs.yaml}]   # as in a kustomization"""


def init(
    file: Annotated[Path, typer.Argument(help="Where to write it; - prints it.")] = Path("profile.yaml"),
    driver_name: Annotated[
        str | None, typer.Option(metavar="NAME", help="The driver's name.", show_default=_EXAMPLE)
    ] = None,
    device_class: Annotated[str | None, typer.Option(metavar="NAME", help="Its class, if named otherwise.")] = None,
    chart: Annotated[
        Path | None, typer.Option("--from-chart", metavar="DIR", help="Fill in what this Helm chart tells.")
    ] = None,
    values: Annotated[list[Path] | None, typer.Option(metavar="FILE", help="Values for that chart.")] = None,
) -> None:
    """Write a commented profile to start from."""
    from dra_conformance.driver.profile import reading

    launch, next_step = _LAUNCH, "Say in it how to launch the driver"
    if chart:
        from dra_conformance.driver.launch import from_chart

        facts = from_chart.read(chart, values or [])
        if not (driver_name := driver_name or facts.classes.get(device_class or "") or facts.driver()):
            raise UsageError(f"No DeviceClass of {chart} names its driver. Give the name with --driver-name.")
        device_class = device_class or facts.class_of(driver_name)
        launch = from_chart.launch_section(facts, chart, values or [], file.parent)
        next_step = "See that its `binaries` or `images` give the node what the chart runs"
    elif values:
        raise UsageError("--values goes with --from-chart.")
    demos = _demos_line(chart, [name for name in (driver_name, device_class) if name], file.parent)
    driver_name = driver_name or _EXAMPLE
    profile = reading.of_installed_driver(driver_name, device_class or driver_name.lower()).profile
    template = Template(Path(reading.__file__).with_name("template.yaml").read_text())
    text = template.substitute(driver=profile.driver, device_class=profile.device_class, launch=launch, demos=demos)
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
    print(f"Wrote {file}. {next_step}, then: dra-conformance run --driver {file}")


def _demos_line(chart: Path | None, names: list[str], folder: Path) -> str:
    from dra_conformance.driver.demos import files
    from dra_conformance.driver.launch import from_chart

    root = from_chart.checkout_of(chart)
    found = [from_chart.as_written(path, folder) for path in files.folders_with_demos(root, names)]
    return "\n".join(from_chart.as_yaml({"demos": found}, inline_lists=True)) if found else "# demos: [./demo]"


def validate(
    file: Annotated[Path | None, typer.Argument(metavar="PROFILE", show_default=False)] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the profile as it was understood.")] = False,
    schema: Annotated[bool, typer.Option("--schema", help="Print the JSON Schema of profiles, for editors.")] = False,
) -> None:
    """Check a profile. Needs no cluster."""
    from dra_conformance import redaction
    from dra_conformance.driver.demos.reading import demos_of
    from dra_conformance.driver.launch import manifests, patches
    from dra_conformance.driver.profile import model, reading, secret_values

    if schema:
        print(json.dumps(model.json_schema(), indent=1))
        return
    if file is None:
        raise UsageError("Name the profile to check.")
    loaded = reading.load(file)
    profile = loaded.profile
    secret_values.register(loaded)
    for launch in filter(None, (profile.launch, profile.previous)):
        manifests.from_files(loaded, launch.before)
        if launch.manifests:
            patches.applied(loaded, launch, manifests.of_driver(loaded, launch.manifests))
    demos = demos_of(loaded)
    lines = [redaction.redact(f"  {demo.name}" + f" cannot run: {demo.problem}" * bool(demo.problem)) for demo in demos]
    if profile.demos and all(demo.problem for demo in demos):
        what = "none of them can run." if demos else f"no manifest in {', '.join(profile.demos)} uses a claim."
        raise UsageError("\n".join([f"{file}: demos: {what}", *lines]))
    if as_json:
        print(profile.model_dump_json(indent=1, exclude_defaults=True))
        return
    print(printable(f"{file} is valid: driver {profile.driver}, class {profile.device_class}."))
    if demos:
        print(printable("\n".join(["Its demos:", *lines])))
