"""Completes a chart whose dependencies are not in its charts/ folder, on a copy.

Helm wants them all there, even those that the values turn off. Those are left out of the copy instead of fetched.
"""

import json
import os
import re
import shutil
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dra_conformance import scratch
from dra_conformance.driver.launch import helm
from dra_conformance.driver.launch.helm import HelmError, Values
from dra_conformance.errors import UsageError
from dra_conformance.kube import go_yaml
from dra_conformance.kube.kinds import Object

# The file that lists the dependencies, with the one that pins them. Charts of apiVersion v1 have the first.
_LOCKS = {"requirements.yaml": "requirements.lock", "Chart.yaml": "Chart.lock"}
_ANY_VERSION = "0.0.0"
_SHOWS_ITS_NAME = "{apiVersion: v1, kind: Enabled, metadata: {name: 'enabled {{ .Chart.Name }}'}}"


@contextmanager
def completed(chart: Path, values: Values, *, plain_http: bool = False) -> Iterator[Path]:
    """The chart itself, if it lacks none."""
    listing = next((name for name in _LOCKS if (chart / name).is_file()), "Chart.yaml")
    fields = _fields_of(chart / listing)
    declared = _dependencies_in(fields)
    present = _names_in(chart / "charts") if declared else set()
    if not (missing := [one for one in declared if one["name"] not in present]):
        yield chart
        return
    with scratch.folder() as folder:
        copy = folder / "copy" / chart.resolve().name
        try:
            enabled = _enabled(chart, missing, values, folder / "outline")
            _copy(chart, copy)
            kept = [one for one in declared if one not in missing or one in enabled]
            (copy / listing).write_text(json.dumps(fields | {"dependencies": kept}, ensure_ascii=False))
            locked = _dependencies_in(_fields_of(chart / _LOCKS[listing]))
            for number, dependency in enumerate(enabled):
                _build(_pinned(dependency, locked), chart, copy, folder / f"dependency-{number}", plain_http)
            yield copy
        except HelmError as error:
            raise HelmError(str(error).replace(str(copy), str(chart))) from None


def _fields_of(file: Path) -> Object:
    """Helm reports a file that is broken."""
    with suppress(OSError):
        return _fields_in(file.read_bytes())
    return {}


def _fields_in(content: bytes) -> Object:
    with suppress(go_yaml.Mistake):
        for one in go_yaml.documents(content, lambda at: at[-1:] not in [("enabled",), ("deprecated",)], strict=False):
            return one.content if isinstance(one.content, dict) else {}
    return {}


def _dependencies_in(fields: Object) -> list[Object]:
    listed = fields.get("dependencies")
    return [one for one in listed if isinstance(one, dict) and one.get("name")] if isinstance(listed, list) else []


def _names_in(charts: Path) -> set[object]:
    names = {_fields_of(file).get("name") for file in charts.glob("[!._]*/Chart.yaml")}
    for packed in charts.glob("[!._]*.tgz"):
        with suppress(OSError, EOFError, tarfile.TarError), tarfile.open(packed) as tar:
            own = (tar.extractfile(entry) for entry in tar if entry.name.partition("/")[2] == "Chart.yaml")
            names |= {_fields_in(file.read()).get("name") for file in own if file}
    return names


def _enabled(chart: Path, dependencies: list[Object], values: Values, outline: Path) -> list[Object]:
    """Helm decides, on an outline of the chart in which each dependency only shows its name."""
    keys = ("name", "alias", "condition", "tags")
    listed = [{key: one[key] for key in keys if one.get(key)} | {"version": _ANY_VERSION} for one in dependencies]
    _new_chart(outline, "outline", listed, values_of=chart)
    for one in dependencies:
        folder = outline / "charts" / Path(one["name"]).name
        _new_chart(folder, one["name"], [], values_of=_folder_of(one, chart))
        (folder / "templates/name.yaml").write_text(_SHOWS_ITS_NAME)
    try:
        names = {body["metadata"]["name"] for body in helm.template(outline, values)}
    except HelmError as error:
        raise HelmError(str(error).replace(str(outline), str(chart))) from None
    return [one for one in dependencies if f"enabled {one.get('alias') or one['name']}" in names]


def _new_chart(folder: Path, name: str, dependencies: list[Object], values_of: Path | None = None) -> None:
    (folder / "templates").mkdir(parents=True, exist_ok=True)
    fields = {"apiVersion": "v2", "name": name, "version": _ANY_VERSION, "dependencies": dependencies}
    (folder / "Chart.yaml").write_text(json.dumps(fields, ensure_ascii=False))
    if values_of and (values_of / "values.yaml").is_file():
        shutil.copyfile(values_of / "values.yaml", folder / "values.yaml")


def _folder_of(dependency: Object, chart: Path) -> Path | None:
    found = re.fullmatch(r"file://(.*)", dependency.get("repository") or "")
    return (chart / found[1]).resolve() if found else None


def _pinned(dependency: Object, locked: list[Object]) -> Object:
    """As `helm dependency build` would have it. A lock that lists a chart twice does not tell which is which."""
    source = (dependency["name"], dependency.get("repository"))
    versions = {one.get("version") for one in locked if (one["name"], one.get("repository")) == source}
    is_range = not re.fullmatch(r"v?\d+\.\d+\.\d+\S*", dependency.get("version") or "")
    return dependency | {"version": versions.pop()} if is_range and len(versions) == 1 else dependency


def _build(dependency: Object, chart: Path, copy: Path, folder: Path, plain_http: bool) -> None:
    name, repository = dependency["name"], dependency.get("repository")
    switches = [dependency.get("condition"), *(f"tags.{tag}" for tag in dependency.get("tags") or [])]
    switch = next(filter(None, switches), "").partition(",")[0]
    needs = f"{chart} needs the chart {name}, which its charts/ folder lacks"
    advice = "Put it there" + f", or turn it off with the value `{switch}: false`" * bool(switch)
    if not repository:
        raise UsageError(f"{needs}, and names no repository for it. {advice}.")
    local = _folder_of(dependency, chart)
    wanted = {"name": name, "version": dependency.get("version") or "*"}
    source = f"file://{local}" if local else repository
    _new_chart(folder, "fetch", [wanted | {"repository": source}])
    try:
        helm.fetch_dependencies(folder, source, plain_http=plain_http)
    except HelmError as error:
        raise UsageError(f"{needs}. {error}\n{advice}.") from None
    shutil.copytree(folder / "charts", copy / "charts", dirs_exist_ok=True)


def _copy(chart: Path, copy: Path) -> None:
    """Without the modes, so that the copy of a read-only chart can be changed and removed."""
    for parent, folders, names in os.walk(chart, followlinks=True):
        folders[:] = [name for name in folders if name != ".git"]
        target = copy / Path(parent).relative_to(chart)
        target.mkdir(parents=True)
        for file in (Path(parent, name) for name in names):
            if file.is_file():
                shutil.copyfile(file, target / file.name)
