"""A chart whose dependencies are not in its charts/ folder."""

import json
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from dra_conformance.cluster.toolchain import clients
from dra_conformance.driver.launch import helm, subcharts
from dra_conformance.errors import UsageError

TEMPLATE = "{apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ .Chart.Name }}-{{ .Chart.Version }}'}}"


def chart(folder, *dependencies, values="", version="1.0.0"):
    (folder / "templates").mkdir(parents=True)
    (folder / "templates/a.yaml").write_text(TEMPLATE)
    (folder / "values.yaml").write_text(values)
    fields = {"apiVersion": "v2", "name": folder.name, "version": version, "dependencies": dependencies}
    (folder / "Chart.yaml").write_text(json.dumps(fields))
    return folder


def rendered(folder, values=""):
    before, files = sorted(folder.rglob("*")), [("values.yaml", values.encode())]
    with subcharts.completed(folder, files) as whole:
        names = sorted(body["metadata"]["name"] for body in helm.template(whole, files))
    assert sorted(folder.rglob("*")) == before
    return names


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """It serves its `folder`, and lists what was `asked` for."""
    for kind in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"HELM_{kind}_HOME", str(tmp_path / "helm"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            server.asked.append(self.path)

    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "served"))
    server.folder, server.asked, server.url = tmp_path / "served", [], f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_those_that_are_off_are_not_fetched_and_local_ones_are_built(tmp_path, repository):
    remote = {"version": "~1.0", "repository": repository.url}
    chart(tmp_path / "local")
    driver = chart(
        tmp_path / "driver",
        {"name": "a", "alias": "nfd", "condition": "absent,nfd.enabled"} | remote,
        {"name": "b", "tags": ["extra"]} | remote,
        {"name": "c", "condition": "withC"} | remote,
        {"name": "local", "alias": "near", "version": "1.x", "repository": "file://../local"},
        {"name": "vendored"} | remote,
        values="{nfd: {enabled: false}, tags: {extra: false}, withC: true}",
    )
    chart(driver / "charts/vendored")

    assert rendered(driver, "withC: false") == ["driver-1.0.0", "near-1.0.0", "vendored-1.0.0"]
    assert repository.asked == []
    with pytest.raises(UsageError, match=r"(?s)driver needs the chart c, .*404.*`withC: false`"):
        rendered(driver)


def test_a_remote_one_is_fetched_in_the_version_of_the_lock(tmp_path, repository):
    versions = [chart(tmp_path / version / "far", version=version) for version in ("1.0.0", "1.0.1")]
    subprocess.run([clients.helm(), "package", f"--destination={repository.folder}", *versions], check=True)
    subprocess.run([clients.helm(), "repo", "index", repository.folder], check=True)
    dependency = {"name": "far", "version": "~1.0", "repository": repository.url}
    driver = chart(tmp_path / "driver", dependency)
    (driver / "Chart.lock").write_text(json.dumps({"dependencies": [dependency | {"version": "1.0.0"}]}))

    assert rendered(driver) == ["driver-1.0.0", "far-1.0.0"]

    (driver / "charts").mkdir()
    (repository.folder / "far-1.0.1.tgz").rename(driver / "charts/far-1.0.1.tgz")
    with subcharts.completed(driver, []) as whole:
        assert whole == driver


def test_the_users_other_repositories_and_cache_are_left_alone(tmp_path, repository):
    subprocess.run(
        [clients.helm(), "package", f"--destination={repository.folder}", chart(tmp_path / "far")], check=True
    )
    subprocess.run([clients.helm(), "repo", "index", repository.folder], check=True)
    known = [{"name": "ours", "url": repository.url}, {"name": "other", "url": f"{repository.url}/other"}]
    (tmp_path / "helm").mkdir(exist_ok=True)
    (tmp_path / "helm/repositories.yaml").write_text(json.dumps({"repositories": known}))
    driver = chart(tmp_path / "driver", {"name": "far", "version": "1.0.0", "repository": "@ours"})

    assert rendered(driver) == ["driver-1.0.0", "far-1.0.0"]
    assert set(repository.asked) == {"/index.yaml", "/far-1.0.0.tgz"}
    assert [file.name for file in (tmp_path / "helm").rglob("*") if file.is_file()] == ["repositories.yaml"]
