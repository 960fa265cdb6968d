"""What a Helm chart tells of its driver, as the start of a profile."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from dra_conformance.cluster.toolchain import pins
from dra_conformance.driver.launch import chart_programs, helm, shell, subcharts
from dra_conformance.driver.launch.chart_programs import Checkout, ImageNeeds
from dra_conformance.driver.launch.device_classes import driver_of
from dra_conformance.driver.profile.model import Launch
from dra_conformance.errors import UsageError
from dra_conformance.kube import go_yaml, kinds
from dra_conformance.kube.kinds import Object
from dra_conformance.workloads import pod_templates

_DRA_KINDS = (kinds.DEVICE_CLASS, kinds.CLAIM, kinds.CLAIM_TEMPLATE, kinds.SLICE)


@dataclass
class ChartFacts:
    # The name of each DeviceClass, with the driver that it selects.
    classes: dict[str, str]
    node_labels: dict[str, str]
    # What the pods run, by image.
    images: dict[str, ImageNeeds]

    def driver(self) -> str | None:
        """Of several, the one that most classes select."""
        return max(self.classes.values(), key=list(self.classes.values()).count, default=None)

    def class_of(self, driver: str) -> str:
        own = [name for name, selected in self.classes.items() if selected == driver]
        return driver.lower() if driver in own or not own else own[0]


def checkout_of(chart: Path | None) -> Path:
    """The top of the chart's repository, or else the current folder."""
    around_chart = Path(os.path.abspath(chart)).parents if chart else []
    return next((one for one in around_chart if (one / ".git").exists() or (one / "go.mod").exists()), Path.cwd())


def read(chart: Path, values_files: list[Path]) -> ChartFacts:
    if not (chart.is_file() or (chart / "Chart.yaml").is_file()):
        raise UsageError(f"{chart} is not a chart: give the folder that has Chart.yaml, or a packaged chart.")
    options = [f"--namespace={Launch.model_fields['namespace'].default}", f"--kube-version={pins.default_release()}"]
    options += [f"--api-versions={kinds.SLICE.api_version}"]
    options += [f"--api-versions={kind.api_version}/{kind.name}" for kind in _DRA_KINDS]
    try:
        values = [(file.name, file.read_bytes()) for file in values_files]
        with subcharts.completed(chart, values) as whole:
            bodies = helm.template(whole, values, options)
    except OSError as error:
        raise UsageError(f"Cannot read {error.filename}: {error.strerror}.") from None
    except helm.HelmError as error:
        raise UsageError(f"{error}\nIf the chart needs values, give them with --values FILE.") from None
    return facts_of(bodies, Checkout(checkout_of(chart)))


def facts_of(bodies: list[Object], checkout: Checkout) -> ChartFacts:
    made = (body for body in bodies if body["kind"] == kinds.DEVICE_CLASS.name)
    classes = {body["metadata"]["name"]: driver for body in made if (driver := driver_of(body))}
    # The node plugin first: its program is the image's own, and its labels win.
    specs = sorted(pod_templates.specs_in(bodies), key=lambda spec: not pod_templates.mounts_plugins_registry(spec))
    labels: dict[str, str] = {}
    for spec in specs:
        labels = _labels_asked_by(spec) | labels
    return ChartFacts(classes, labels, chart_programs.needs_by_image(specs, bodies, checkout))


def launch_section(facts: ChartFacts, chart: Path, values_files: list[Path], folder: Path) -> str:
    """The lines of a profile in `folder`. An image whose programs are not all found stays a comment."""
    written = partial(as_written, folder=folder)
    chart_fields: Object = {"chart": written(chart)}
    chart_fields |= {"valuesFiles": list(map(written, values_files))} if values_files else {}
    lines = [*as_yaml({"launch": {"helm": chart_fields}})]
    lines.append("  # To test programs that you have built, in place of an image that the node would have to pull:")
    is_whole = {image: bool(needs.files) and all(needs.files.values()) for image, needs in facts.images.items()}
    lines.append(f"  {'' if any(is_whole.values()) else '# '}binaries:")
    for image, needs in facts.images.items():
        files = needs.files or {PurePosixPath(image).name: None}
        paths = [_entry(name, file, folder) for name, file in files.items()]
        lines.append(f"  {' ' if is_whole[image] else '#  '} {''.join(as_yaml({image: paths}, inline_lists=True))}")
        if needs.tools:
            lines.append(f"  #   Its containers also name {', '.join(needs.tools)}, which busybox lacks.")
    lines.append("  # baseImages: {example.com/driver: debian:13}  # to put binaries on, in place of busybox")
    lines.append("  # images: [example.com/driver:dev]  # or from the local engine, or archives")
    lines.append("  # patches: [{target: {kind: DaemonSet}, path: ./fake-sysfs.yaml}]  # as in a kustomization")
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


def _entry(name: str, file: Path | None, folder: Path) -> str:
    if shell.is_shell(name):
        return str(file or f"/bin/{name}")
    return as_written(file or Path("." if Path(name).suffix in (".sh", ".py") else "bin", name), folder)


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
