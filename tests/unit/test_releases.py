"""Official downloads against a site on loopback, and builds against a module proxy in a folder."""

import hashlib
import platform
import shutil
import subprocess
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from packaging.version import Version

from dra_conformance.cluster.toolchain import kubernetes, pins, releases
from dra_conformance.errors import HarnessError

FOLDER = f"v1.37.2/bin/linux/{pins.go_architecture()}"


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def publish(file, checksum_suffix=".sha256", line="{}"):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"#!/bin/sh\necho {file.name}\n")
    digest = hashlib.sha256(file.read_bytes()).hexdigest()
    file.with_name(file.name + checksum_suffix).write_text(line.format(digest))


@pytest.fixture
def site(tmp_path, monkeypatch):
    """The folder that the site serves, with one release of Kubernetes in it."""
    for program in releases.KUBERNETES.programs:
        publish(tmp_path / "site" / FOLDER / program)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=tmp_path / "site")) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        for project in (releases.KUBERNETES, releases.KIND):
            monkeypatch.setenv(project.mirror_variable, f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("DRA_CONFORMANCE_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield tmp_path / "site"
        server.shutdown()


def output_of(program):
    return subprocess.run([program], capture_output=True, text=True, check=True).stdout.strip()


def test_a_release_is_downloaded_once_and_runs(site):
    kubernetes.choose("1.37").binaries()
    shutil.rmtree(site / FOLDER)

    binaries = kubernetes.choose("1.37").binaries()

    assert [output_of(path) for path in binaries.values()] == list(releases.KUBERNETES.programs)


def test_kind_comes_with_a_checksum_as_sha256sum_writes_it(site):
    name = f"kind-{platform.system().lower()}-{pins.go_architecture()}"
    publish(site / "v0.33.0" / name, ".sha256sum", f"{{}}  {name}\n")

    assert output_of(releases.obtain(releases.KIND, Version("0.33.0")) / "kind") == name


@pytest.mark.parametrize(
    ("file", "content", "words"),
    [
        ("kubelet", "tampered with", "kubelet has SHA-256"),
        ("kubelet.sha256", "<html>Sign in</html>", "holds no SHA-256"),
        ("kubelet.sha256", "", "holds no SHA-256"),
        ("kubelet.sha256", None, "404"),
        ("kubelet", None, "404"),
    ],
)
def test_a_release_that_cannot_be_verified_is_not_kept(site, tmp_path, file, content, words):
    if content is None:
        (site / FOLDER / file).unlink()
    else:
        (site / FOLDER / file).write_text(content)

    with pytest.raises(HarnessError, match=f"(?s){words}.*dra-conformance build"):
        kubernetes.choose("1.37").binaries()

    assert [path.suffix for path in (tmp_path / "cache").iterdir()] == [".lock"]


def serve_module(proxy, path, version, files):
    folder = proxy / path / "@v"
    folder.mkdir(parents=True)
    (folder / f"{version}.info").write_text(f'{{"Version": "{version}"}}')
    (folder / f"{version}.mod").write_text(files["go.mod"])
    with zipfile.ZipFile(folder / f"{version}.zip", "w") as archive:
        for name, text in files.items():
            archive.writestr(f"{path}@{version}/{name}", text)


@pytest.fixture
def proxy(site, tmp_path, monkeypatch):
    """Has a module in the shape of Kubernetes: it names its staging module at v0.0.0, and replaces it by a folder."""
    if not shutil.which("go"):
        pytest.skip("Go is not installed")
    program = 'package main\nimport "k8s.io/component-base/version"\nfunc main() { panic(version.Get()) }\n'
    go_mod = (
        "module k8s.io/kubernetes\ngo 1.21\nrequire k8s.io/component-base v0.0.0\n"
        "replace k8s.io/component-base => ./staging/src/k8s.io/component-base\n"
    )
    files = {f"cmd/{name}/main.go": program for name in releases.KUBERNETES.programs}
    serve_module(tmp_path / "proxy", "k8s.io/kubernetes", "v1.36.3", files | {"go.mod": go_mod})
    settings = {"GOPROXY": (tmp_path / "proxy").as_uri(), "GOSUMDB": "off", "GOTOOLCHAIN": "local"}
    for name, value in (settings | {"GOMODCACHE": str(tmp_path / "modules"), "GOFLAGS": "-modcacherw"}).items():
        monkeypatch.setenv(name, value)
    return tmp_path / "proxy"


def test_a_built_release_is_stamped_and_takes_the_place_of_the_download(proxy):
    version = "package version\nvar gitVersion string\nfunc Get() string { return gitVersion }\n"
    files = {"go.mod": "module k8s.io/component-base\ngo 1.21\n", "version/version.go": version}
    serve_module(proxy, "k8s.io/component-base", "v0.36.3", files)

    releases.build(releases.KUBERNETES, Version("1.36.3"))

    kubelet = kubernetes.choose("1.36").binaries()["kubelet"]
    assert "panic: v1.36.3" in subprocess.run([kubelet], capture_output=True, text=True).stderr


def test_a_module_that_the_proxy_lacks_is_named(proxy):
    with pytest.raises(HarnessError, match=r"k8s\.io/component-base@v0\.36\.3"):
        releases.build(releases.KUBERNETES, Version("1.36.3"))

    assert releases.cached(releases.KUBERNETES, Version("1.36.3")) is None
