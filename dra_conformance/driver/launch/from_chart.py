"""What a Helm chart tells of its driver, as the start of a profile."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from dra_conformance.cluster.toolchain import pins
from dra_conformance.driver.launch import binary_images, helm, image_layout, manifests, pod_templates
from dra_conformance.driver.launch.container_commands import ContainerCommands
from dra_conformance.driver.launch.device_classes import driver_of
from dra_conformance.driver.profile.model import Launch
from dra_conformance.errors import UsageError
from dra_conformance.kube import go_yaml, kinds
from dra_conformance.kube.kinds import Object

_DRA_KINDS = (kinds.DEVICE_CLASS, kinds.CLAIM, kinds.CLAIM_TEMPLATE, kinds.SLICE)
_BUILD_FOLDERS = ("bin", ".", "build", "out", "dist")


@dataclass
class ChartFacts:
    # The name of each DeviceClass, with the driver that it selects.
    classes: dict[str, str]
    node_labels: dict[str, str]
    # The names of the programs that the pods run, by image.
    programs: dict[str, list[str]]

    def driver(self) -> str | None:
        """Of several, the one that most classes select."""
        return max(self.classes.values(), key=list(self.classes.values()).count, default=None)

    def class_of(self, driver: str) -> str:
        own = [name for name, selected in self.classes.items() if selected == driver]
        return driver.lower() if driver in own or not own else own[0]


def read(chart: Path, values_files: list[Path]) -> ChartFacts:
    if not (chart.is_file() or (chart / "Chart.yaml").is_file()):
        raise UsageError(f"{chart} is not a chart: give the folder that has Chart.yaml, or a packaged chart.")
    options = [f"--namespace={Launch.model_fields['namespace'].default}", f"--kube-version={pins.default_release()}"]
    options += [f"--api-versions={kinds.SLICE.api_version}"]
    options += [f"--api-versions={kind.api_version}/{kind.name}" for kind in _DRA_KINDS]
    options += [f"--values={manifests.as_list_item(file)}" for file in values_files]
    try:
        return facts_of(helm.template(chart, options))
    except helm.HelmError as error:
        raise UsageError(f"{error}\nIf the chart needs values, give them with --values FILE.") from None


def facts_of(bodies: list[Object]) -> ChartFacts:
    made = (body for body in bodies if body["kind"] == kinds.DEVICE_CLASS.name)
    classes = {body["metadata"]["name"]: driver for body in made if (driver := driver_of(body))}
    # The node plugin first: its program is the image's own, and its labels win.
    specs = sorted(pod_templates.specs_in(bodies), key=lambda spec: not pod_templates.mounts_plugins_registry(spec))
    labels: dict[str, str] = {}
    programs: dict[str, list[str]] = {}
    for spec in specs:
        labels = _labels_asked_by(spec) | labels
        for container in pod_templates.containers_of(spec):
            if repository := binary_images.split_name(container.get("image") or "")[0]:
                names = programs.setdefault(repository, [])
                name = PurePosixPath([*ContainerCommands(container).own_command([]), repository][0]).name
                names += [name] * (name not in names and not image_layout.is_interpreter(name))
    return ChartFacts(classes, labels, programs)


def launch_section(facts: ChartFacts, chart: Path, values_files: list[Path], folder: Path) -> str:
    """The lines of a profile in `folder`. An image whose programs are not all found stays a comment."""
    written = partial(as_written, folder=folder)
    chart_fields: Object = {"chart": written(chart)}
    chart_fields |= {"valuesFiles": list(map(written, values_files))} if values_files else {}
    lines = [*as_yaml({"launch": {"helm": chart_fields}})]
    lines.append("  # To test programs that you have built, in place of an image that the node would have to pull:")
    entries = {}
    for image, names in facts.programs.items():
        names = names or [PurePosixPath(image).name]
        files = [_find_program(name) for name in names]
        paths = [written(file or Path("bin", name)) for name, file in zip(names, files, strict=True)]
        entries["".join(as_yaml({image: paths}, inline_lists=True))] = all(files)
    lines.append(f"  {'' if any(entries.values()) else '# '}binaries:")
    lines += [f"    {entry}" if is_found else f"  #   {entry}" for entry, is_found in entries.items()]
    lines.append("  # images: [example.com/driver:dev]  # or from the local engine, or archives")
    if facts.node_labels:
        lines += ["", "# The chart's pods select nodes by these.", *as_yaml({"nodeLabels": facts.node_labels})]
    return "\n".join(lines)


def as_written(path: Path, folder: Path) -> str:
    """In a profile in that folder."""
    relative = os.path.relpath(path, folder)
    return relative if relative.startswith(".") else f"./{relative}"


def as_yaml(fields: Object, *, inline_lists: bool = False) -> list[str]:
    style = None if inline_lists else False
    return go_yaml.dump(fields, default_flow_style=style, width=10_000).splitlines()


def _find_program(name: str) -> Path | None:
    places = (Path(folder, name) for folder in _BUILD_FOLDERS)
    return next((place for place in places if place.is_file() and os.access(place, os.X_OK)), None)


def _labels_asked_by(spec: Object) -> dict[str, str]:
    """Enough for its first term. The kubelet sets those under kubernetes.io/ itself."""
    labels = dict(spec.get("nodeSelector") or {})
    for wanted in pod_templates.node_selector_terms(spec)[0].get("matchExpressions") or []:
        if wanted["operator"] in ("In", "Exists"):
            labels[wanted["key"]] = (wanted.get("values") or [""])[0]
    return {
        key: str(value)
        for key, value in labels.items()
        if not key.startswith(("kubernetes.io/", "beta.kubernetes.io/"))
    }
