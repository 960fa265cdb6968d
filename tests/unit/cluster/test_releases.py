"""Official downloads against a site on loopback, and builds against a module proxy in a folder."""

import hashlib
import platform
import shutil
import subprocess
import zipfile

import pytest
from packaging.version import Version
from support.release_site import publish_archive, publish_node_programs, serving

from dra_conformance.cluster.toolchain import cache, clients, debian, kubernetes, node_parts, pins, releases
from dra_conformance.errors import HarnessError

FOLDER = f"v1.37.3/bin/linux/{pins.go_architecture()}"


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
    monkeypatch.setenv("DRA_CONFORMANCE_CACHE", str(tmp_path / "cache"))
    with serving(tmp_path / "site", monkeypatch) as folder:
        yield folder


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


def saying(text):
    return f"#!/bin/sh\necho '{text}'\n".encode()


@pytest.fixture
def on_path(tmp_path, monkeypatch):
    """Puts a program that prints the given text on an otherwise empty PATH."""
    (tmp_path / "path").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path / "path"))

    def write(name, says):
        (tmp_path / "path" / name).write_bytes(saying(says))
        (tmp_path / "path" / name).chmod(0o755)

    return write


@pytest.fixture
def mac(monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    monkeypatch.setattr(platform, "machine", lambda: "arm64")


@pytest.mark.parametrize(
    ("says", "taken"), [("v3.14.0+gc309b6f", True), ("v4.2.1+g1", True), ("v3.13.3+gc8b9489", False), ("", False)]
)
def test_helm_comes_from_path_if_it_is_recent_and_else_from_its_release(site, mac, on_path, says, taken):
    on_path("helm", says)
    publish_archive(site / "helm-v4.2.0-darwin-arm64.tar.gz", {"darwin-arm64/helm": saying("fetched"), "../x": b""})

    assert output_of(clients.helm()) == (says if taken else "fetched")


def test_an_archive_without_the_program_is_named(site, mac, on_path):
    publish_archive(site / "helm-v4.2.0-darwin-arm64.tar.gz", {"README": b""})

    with pytest.raises(HarnessError, match=r"(?s)darwin-arm64/helm.*HELM_MIRROR.*3\.14\.0 or later on PATH"):
        clients.helm()


def test_kubectl_of_a_cached_release_serves_when_the_one_on_path_is_old(site, on_path):
    on_path("kubectl", "Client Version: v1.32.4")
    cached = kubernetes.choose("1.37").binaries()["kubectl"]
    assert clients.kubectl() == cached

    on_path("kubectl", "Client Version: v1.33.0")
    assert clients.kubectl() != cached


def test_a_mac_gets_its_own_kubectl_and_not_that_of_the_nodes(site, mac, on_path):
    for program in releases.KUBERNETES.programs:
        publish(site / "v1.34.3/bin/linux/arm64" / program)
    publish(site / "v1.34.3/bin/darwin/arm64/kubectl")
    for_nodes = kubernetes.choose("1.34").binaries()["kubectl"]

    assert clients.kubectl() != for_nodes
    assert output_of(clients.kubectl()) == "kubectl"


PARTS = [releases.CONTAINERD, releases.RUNC, releases.CNI, releases.ETCD]


@pytest.fixture
def debian_mirror(monkeypatch):
    """Lists the packages that were asked for."""
    asked = []

    def unpack(wanted):
        for one in wanted:
            asked.append(one.package)
            cache.ensure(debian._key(one), lambda _: None)

    monkeypatch.setattr(debian, "mirror", lambda: "a mirror")
    monkeypatch.setattr(debian, "packages", unpack)
    monkeypatch.setattr(pins, "conda_bundles", dict)
    return asked


def test_the_pinned_releases_win_over_path_and_over_packages(site, on_path, debian_mirror, monkeypatch):
    publish_node_programs(site, lambda name: saying(f"{name} plugin v9.0.0"), monkeypatch)
    for name in releases.CONTAINERD.programs:
        on_path(name, "containerd 2.1.0")

    fetched = node_parts.for_this_machine(PARTS)

    assert ({part.version for part in fetched.values()}, debian_mirror) == ({"9.0.0"}, [])
    assert output_of(fetched[releases.CONTAINERD].folder / "ctr") == "ctr plugin v9.0.0"
    shutil.rmtree(site)
    assert node_parts.for_this_machine(PARTS) == fetched


def test_a_package_stands_in_for_a_release_that_cannot_be_downloaded(site, debian_mirror, monkeypatch, capsys):
    publish_node_programs(site, saying, monkeypatch)
    next(site.glob("*/containerd-*.tar.gz")).unlink()

    folders = node_parts.obtain(PARTS)

    assert debian_mirror == ["containerd"]
    assert "Taking packages of containerd," in capsys.readouterr().err
    assert node_parts.obtain(PARTS) == folders
    assert len(debian_mirror) == 1


def test_no_package_stands_in_for_a_release_with_a_wrong_checksum(site, debian_mirror, monkeypatch):
    publish_node_programs(site, saying, monkeypatch)
    next(site.glob("*/containerd-*.tar.gz")).write_text("tampered with")

    with pytest.raises(HarnessError, match="has SHA-256"):
        node_parts.obtain(PARTS)


def test_a_busybox_that_is_not_the_pinned_one_is_refused(site, on_path, monkeypatch):
    publish_node_programs(site, saying, monkeypatch).write_bytes(saying("another"))

    with pytest.raises(HarnessError, match=r"(?s)busybox has SHA-256.*BUSYBOX_MIRROR.*DRA_CONFORMANCE_BUSYBOX names"):
        node_parts.busybox()


def test_a_list_of_checksums_must_name_the_file(site, on_path, monkeypatch):
    publish_node_programs(site, saying, monkeypatch)
    listed = next(site.glob("*/SHA256SUMS"))
    listed.write_text(listed.read_text().replace("-linux-", "-other-"))

    with pytest.raises(HarnessError, match="holds no SHA-256 of etcd-"):
        node_parts.obtain([releases.ETCD])


@pytest.fixture
def linux_on_arm(monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Linux")
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")


def test_on_arm_runc_and_the_cni_plugins_come_from_their_makers(site, linux_on_arm, monkeypatch):
    publish_node_programs(site, saying, monkeypatch)

    runc, plugins = node_parts.obtain([releases.RUNC, releases.CNI])

    assert (output_of(runc / "runc"), output_of(plugins / "ptp")) == ("runc", "ptp")
    assert runc.parent.name.endswith("-arm64")


def test_what_cannot_be_fetched_is_said_with_no_word_of_apt(site, on_path, linux_on_arm):
    (obstacle,) = node_parts.obstacles()

    assert "BusyBox publishes no build for arm64" in obstacle
    assert "apt" not in obstacle
    assert node_parts.obstacles("amd64") == []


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
    serve_module(tmp_path / "proxy", "k8s.io/kubernetes", "v1.36.8", files | {"go.mod": go_mod})
    settings = {"GOPROXY": (tmp_path / "proxy").as_uri(), "GOSUMDB": "off", "GOTOOLCHAIN": "local"}
    for name, value in (settings | {"GOMODCACHE": str(tmp_path / "modules"), "GOFLAGS": "-modcacherw"}).items():
        monkeypatch.setenv(name, value)
    return tmp_path / "proxy"


def test_a_built_release_is_stamped_and_takes_the_place_of_the_download(proxy):
    version = "package version\nvar gitVersion string\nfunc Get() string { return gitVersion }\n"
    files = {"go.mod": "module k8s.io/component-base\ngo 1.21\n", "version/version.go": version}
    serve_module(proxy, "k8s.io/component-base", "v0.36.8", files)

    releases.build(releases.KUBERNETES, Version("1.36.8"))

    kubelet = kubernetes.choose("1.36").binaries()["kubelet"]
    assert "panic: v1.36.8" in subprocess.run([kubelet], capture_output=True, text=True).stderr


def test_a_module_that_the_proxy_lacks_is_named(proxy):
    with pytest.raises(HarnessError, match=r"k8s\.io/component-base@v0\.36\.8"):
        releases.build(releases.KUBERNETES, Version("1.36.8"))

    assert releases.cached(releases.KUBERNETES, Version("1.36.8")) is None
