"""Runs Helm."""

import json
import os
import re
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from dra_conformance import scratch
from dra_conformance.cluster.handle import Handle
from dra_conformance.cluster.toolchain import clients
from dra_conformance.driver.launch import manifests
from dra_conformance.driver.profile.model import Helm, LoadedProfile
from dra_conformance.errors import UsageError
from dra_conformance.kube import go_yaml
from dra_conformance.kube.kinds import Object
from dra_conformance.kube.kubeconfig import files_of
from dra_conformance.waiting.deadlines import timeout_scale

# Helm's own default.
_HOOK_SECONDS = 300
_FETCH_SECONDS = 60
_PLUGIN = "dra-conformance"
_PLUGIN_FILE = {
    "apiVersion": "v1",
    "type": "postrenderer/v1",
    "name": _PLUGIN,
    "version": "0.1.0",
    "runtime": "subprocess",
    "runtimeConfig": {"platformCommand": [{"command": "${HELM_PLUGIN_DIR}/post-render"}]},
}
# It hands the objects to the process that runs Helm, and gives up when that process removes the folder.
_POST_RENDER = """#!/bin/sh -e
cd "$(dirname "$0")"
cat >draft && mv draft rendered
until [ -e edited ]; do [ -e post-render ]; sleep 0.05; done
cat edited && rm edited
"""
# They would send Helm to another server, or make it another user, than the kubeconfig does.
_OVERRIDES = ("HELM_KUBE", "HELM_NAMESPACE", "HELM_DRIVER")


# The name and the content of each file of values.
Values = Sequence[tuple[str, bytes]]


class HelmError(UsageError):
    def __init__(self, message: str, printed: str = "") -> None:
        super().__init__(message)
        self.printed = printed


@cache
def _has_post_render_plugins() -> bool:
    """Helm 3 takes a program instead."""
    return not _run(["version", "--short"], "tell its version").startswith(b"v3.")


@contextmanager
def local_chart(loaded: LoadedProfile, helm: Helm) -> Iterator[Path]:
    if "://" not in helm.chart:
        yield loaded.path(helm.chart)
        return
    with scratch.folder() as folder:
        options = [f"--version={helm.version}"] * bool(helm.version) + ["--plain-http"] * helm.plain_http
        _run(["pull", f"--destination={folder}", *options, "--", helm.chart], f"pull {helm.chart}")
        yield next(folder.iterdir())


def crds_of(chart: Path) -> list[Object]:
    """Those of its `crds` folders, which Helm installs and never removes."""
    printed = _run(["show", "crds", "--", str(chart)], f"read {chart}")
    return manifests.from_text(_with_separators(printed), f"the CRDs of {chart}")


def _with_separators(printed: bytes) -> bytes:
    """Helm 3 prints one file after another. The next begins where a top-level key comes again, or JSON starts."""
    lines, keys = [b"---\n"], set[bytes]()
    for line in printed.splitlines(keepends=True):
        key = found[0] if (found := re.match(rb"\w+(?=:\s)|\{", line)) else None
        if line.startswith(b"---"):
            keys = set()
        elif key and (key in keys or (keys and b"{" in (key, *keys))):
            lines.append(b"---\n")
            keys = set()
        keys |= {key} if key else set()
        lines.append(line)
    return b"".join(lines)


def metadata_of(chart: Path) -> Object:
    printed = _run(["show", "chart", "--", str(chart)], f"read {chart}")
    return dict(next(go_yaml.documents(printed, lambda _: True, strict=False)).content)


def fetch_dependencies(chart: Path, repository: str, *, plain_http: bool) -> None:
    """Into its charts/ folder. No other repository is asked, and the user's cache stays as it is."""
    options = ["--skip-refresh"] if repository.startswith("file://") else ["--plain-http"] * plain_http
    try:
        with scratch.folder() as folder:
            (config := folder / "repositories.yaml").touch(mode=0o600)
            config.write_text(json.dumps({"repositories": _users_entries_for(repository)}))
            variables = dict.fromkeys(("HELM_REPOSITORY_CACHE", "HELM_CONTENT_CACHE"), str(folder))
            variables["HELM_REPOSITORY_CONFIG"] = str(config)
            _run(["dependency", "update", *options, "--", str(chart)], "get it", variables, seconds=_FETCH_SECONDS)
    except HelmError as error:
        # Its own last word is that no index is cached. Why it got none is among its notes of progress.
        causes = re.findall(r"Unable to get an update from .*:\s+(.*)", error.printed)
        is_for_no_index = causes and "no cached repo" in str(error)
        raise (HelmError(f"Helm cannot get it: {causes[0]}") if is_for_no_index else error) from None


def _users_entries_for(repository: str) -> list[Object]:
    """Those of `helm repo add`, which hold its alias and its login."""
    file = Path(os.fsdecode(_run(["env", "HELM_REPOSITORY_CONFIG"], "tell its settings").strip()))
    entries: list[Object] = []
    with suppress(OSError, go_yaml.Mistake):
        entries = (go_yaml.load(file.read_bytes()) or {}).get("repositories") or []
    wanted = repository.rstrip("/")
    return [one for one in entries if wanted in (one["url"].rstrip("/"), f"@{one['name']}", f"alias:{one['name']}")]


def template(chart: Path, values: Values, options: Sequence[str] = ()) -> list[Object]:
    with scratch.folder() as folder:
        arguments = ["template", "--skip-tests", *options, *_as_options(values, folder), "--", "dra-driver", str(chart)]
        return manifests.from_text(_run(arguments, f"render {chart}"), f"the output of {chart}")


def _as_options(values: Values, folder: Path) -> Iterator[str]:
    for number, (name, content) in enumerate(values, 1):
        (file := Path(folder, f"{number}-{name}")).write_bytes(content)
        yield f"--values={manifests.as_list_item(file)}"


class HelmRelease:
    def __init__(self, handle: Handle, name: str, namespace: str, on_wait: Callable[[], None]) -> None:
        """`on_wait` is called every second while Helm works. It may raise, which ends Helm."""
        self._name, self._on_wait = name, on_wait
        # Helm takes a list of files only from the environment.
        self._variables = {"KUBECONFIG": handle.kubeconfig}
        self._options = [f"--kubeconfig={handle.kubeconfig}"] * (len(files_of(Path(handle.kubeconfig))) == 1)
        self._options.append(f"--namespace={namespace}")
        self._options += [f"--kube-context={handle.context}"] * bool(handle.context)
        self._timeout = f"--timeout={_HOOK_SECONDS * timeout_scale():.0f}s"

    def install_or_upgrade(
        self,
        chart: Path,
        values: Values,
        labels: dict[str, str],
        post_render: Callable[[list[Object]], list[Object]],
    ) -> None:
        """Helm 3 keeps hooks from `post_render`."""
        with scratch.folder() as folder:
            plugin = Path(folder, "plugins", _PLUGIN)
            plugin.mkdir(parents=True)
            (plugin / "plugin.yaml").write_text(json.dumps(_PLUGIN_FILE))
            (plugin / "post-render").write_text(_POST_RENDER)
            (plugin / "post-render").chmod(0o700)
            # The API server judges the objects, as it does those of `manifests`.
            options = ["--install", self._timeout, "--reset-values", "--disable-openapi-validation"]
            options += [f"--labels={key}={value}" for key, value in labels.items()]
            options += _as_options(values, folder)
            if _has_post_render_plugins():
                # Server-side apply would refuse charts that Helm 3 installs, such as one that repeats a variable.
                options += [f"--post-renderer={_PLUGIN}", "--server-side=false"]
            else:
                options.append(f"--post-renderer={plugin / 'post-render'}")

            def answer_post_renderer() -> None:
                if (plugin / "rendered").exists():
                    rendered = (plugin / "rendered").read_bytes()
                    (plugin / "rendered").unlink()
                    edited = post_render(manifests.from_text(rendered, f"the output of {chart}"))
                    (plugin / "draft").write_bytes(manifests.as_text(edited))
                    (plugin / "draft").rename(plugin / "edited")

            _run(
                ["upgrade", *self._options, *options, "--", self._name, str(chart)],
                f"install {chart}",
                self._variables | ({"HELM_PLUGINS": str(plugin.parent)} if _has_post_render_plugins() else {}),
                _at_intervals(answer_post_renderer, self._on_wait),
            )

    def hooks(self) -> list[Object]:
        arguments = ["get", "hooks", *self._options, "--", self._name]
        printed = _run(arguments, f"read the hooks of {self._name}", self._variables)
        return manifests.from_text(printed, f"the hooks of {self._name}")

    def uninstall(self, *, with_hooks: bool) -> None:
        arguments = ["uninstall", *self._options, self._timeout, *["--no-hooks"] * (not with_hooks), "--", self._name]
        _run(arguments, f"uninstall {self._name}", self._variables, _at_intervals(lambda: None, self._on_wait))


def _at_intervals(often: Callable[[], None], each_second: Callable[[], None]) -> Callable[[], None]:
    due = time.monotonic() + 1

    def call() -> None:
        nonlocal due
        often()
        if time.monotonic() > due:
            each_second()
            due = time.monotonic() + 1

    return call


def _run(
    arguments: list[str],
    purpose: str,
    variables: dict[str, str] | None = None,
    on_wait: Callable[[], None] = lambda: None,
    seconds: float = 3 * _HOOK_SECONDS,
) -> bytes:
    environment = {name: value for name, value in os.environ.items() if not name.startswith(_OVERRIDES)}
    seconds *= timeout_scale()
    give_up = time.monotonic() + seconds
    with subprocess.Popen(
        [clients.helm(), *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=environment | (variables or {}),
    ) as process:
        try:
            while True:
                with suppress(subprocess.TimeoutExpired):
                    printed, complaint = process.communicate(timeout=0.05)
                    break
                on_wait()
                if time.monotonic() > give_up:
                    raise HelmError(f"Helm did not {purpose} within {seconds:g} s.")
        finally:
            process.kill()
    if process.returncode:
        why = complaint.decode(errors="replace").strip().removeprefix("Error: ")
        raise HelmError(f"Helm cannot {purpose}: {why}", printed.decode(errors="replace"))
    return printed
