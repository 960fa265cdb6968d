"""`--kubernetes` with a checkout or a commit. The source is made up: four tiny programs, laid out as Kubernetes is."""

import os
import shutil
import subprocess

import pytest

from dra_conformance.cluster import backends
from dra_conformance.cluster.state import ClusterFolder
from dra_conformance.cluster.toolchain import go_modules, kubernetes, source_builds, sources
from dra_conformance.errors import CannotDownload, HarnessError, UsageError
from dra_conformance.options.table import ClusterOptions
from dra_conformance.options.values import COMPONENTS

BASE = "staging/src/k8s.io/component-base"
FILES = {
    "go.mod": f"module k8s.io/kubernetes\ngo 1.22\nrequire k8s.io/component-base v0.0.0\n"
    f"replace k8s.io/component-base => ./{BASE}\n",
    "go.work": f"go 1.22\nuse (\n.\n./{BASE}\n)\n",
    ".gitignore": "_output\n",
    f"{BASE}/go.mod": "module k8s.io/component-base\ngo 1.22\n",
    f"{BASE}/version/.gitattributes": "base.go export-subst\n",
    f"{BASE}/version/base.go": 'package version\nvar gitVersion = "$Format:%H$"\n'
    'const DefaultKubeBinaryVersion = "1.36"\nfunc Get() string { return gitVersion }\n',
    "pkg/word/word.go": 'package word\nconst Word = "first"\n',
    "cmd/kubeadm/main.go": "not needed, and not Go",
} | {
    f"cmd/{name}/main.go": 'package main\nimport ("k8s.io/component-base/version"; "k8s.io/kubernetes/pkg/word")\n'
    "func main() { println(version.Get(), word.Word) }\n"
    for name in COMPONENTS
}


def git(folder, *arguments):
    command = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.test", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def commit(folder, files):
    write(folder, files)
    git(folder, "add", "--all")
    git(folder, "commit", "--allow-empty", "--message=change")
    return git(folder, "rev-parse", "HEAD")


def saying(word):
    return {"pkg/word/word.go": f'package word\nconst Word = "{word}"\n'}


def source(asked):
    """As a new run would."""
    sources.resolve.cache_clear()
    return sources.resolve(sources.name_in(str(asked)))


def built(asked):
    return source_builds.obtain(source(asked))


def snapshot(folder):
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in folder.rglob("*")}


@pytest.fixture
def checkout(tmp_path, state, monkeypatch):
    monkeypatch.setenv("DRA_CONFORMANCE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv(sources.REPOSITORY_VARIABLE, str(tmp_path / "work space@2"))
    monkeypatch.setenv("GOPROXY", "off")
    (folder := tmp_path / "work space@2").mkdir()
    git(folder, "init", "--initial-branch=master")
    commit(folder, FILES)
    yield folder
    sources.resolve.cache_clear()


@pytest.fixture
def builds(monkeypatch):
    """Stands in for Go. Each program prints the file that says the word, and the list has each build's files."""
    trees = []

    def build_in(tree, _, target):
        trees.append({str(path.relative_to(tree)): path.read_text() for path in tree.rglob("*") if path.is_file()})
        write(target, dict.fromkeys(COMPONENTS, f"#!/bin/sh\necho 1.36.0 '{trees[-1].get('pkg/word/word.go')}'\n"))
        for program in target.iterdir():
            program.chmod(0o755)

    monkeypatch.setattr(go_modules, "build_in", build_in)
    return trees


@pytest.mark.skipif(not shutil.which("go"), reason="Go is not installed")
def test_go_builds_and_stamps_the_four_components_and_names_what_does_not_compile(checkout):
    subprocess.run(["go", "work", "vendor"], cwd=checkout, check=True, capture_output=True)
    head = commit(checkout, {})

    choice = kubernetes.choose(str(built(checkout)))

    assert (choice.commit, choice.version(), tuple(choice.binaries())) == (head, "1.36.0", COMPONENTS)
    said = subprocess.run([choice.binaries()["kubelet"]], capture_output=True, text=True).stderr
    assert said == f"v1.36.0-alpha.0+{head[:14]} first\n"
    commit(checkout, {"pkg/word/word.go": "package word\nconst Word = missing\n"})
    with pytest.raises(HarnessError, match=r"(?s)Cannot build Kubernetes v1\.36.*word\.go:2.*missing") as error:
        built(checkout)
    assert error.value.exit_code == 3


def test_a_commit_is_built_once_however_it_is_named(checkout, builds):
    first = git(checkout, "rev-parse", "HEAD")
    folder = built(checkout)
    commit(checkout, saying("second"))
    write(checkout, saying("uncommitted"))

    names = [f"{checkout}@HEAD~1", f"{checkout}@master@{{1}}", f"{checkout}@{first[:9]}", f"@{first}", first]

    assert {built(name) for name in names} == {folder}
    assert builds == [FILES]


def test_uncommitted_changes_are_built_and_marked_and_the_checkout_is_left_alone(checkout, builds):
    head = git(checkout, "rev-parse", "HEAD")
    changes = saying("edited") | {"pkg/new/é.txt": "embedded", "staged.go": "package main"}
    write(checkout, changes)
    git(checkout, "add", "staged.go")
    (checkout / "cmd/kubeadm/main.go").unlink()
    before = snapshot(checkout)

    folder = built(checkout)

    assert snapshot(checkout) == before
    assert builds == [{name: text for name, text in (FILES | changes).items() if "kubeadm" not in name}]
    assert kubernetes.choose(str(folder)).commit == f"{head}-dirty"
    assert built(checkout) == folder
    write(checkout, saying("edited again"))
    assert built(checkout) != folder


def test_reports_and_checks_in_the_checkout_do_not_make_it_dirty(checkout):
    write(checkout, {"reports/runs/1/index.html": "", "test_bug.py": "", "_output/bin/x.go": ""})

    assert not source(checkout).changes


@pytest.mark.parametrize(
    ("tags", "changelog", "release"),
    [
        ([], "", "1.36.0-alpha.0"),
        ([], "- [v1.36.9](#)\n# v1.36.2\n# v1.36.1\n# v1.36.0-rc.1\n", "1.36.2"),
        (["v1.20.0", "v1.36.0-mine"], "", "1.36.0-alpha.0"),
        (["v1.36.3"], "# v1.36.2\n", "1.36.3"),
        (["v1.36.0-rc.0", "v1.37.0-alpha.0"], "", "1.37.0-alpha.0"),
    ],
)
def test_the_version_is_the_newest_that_tags_or_files_tell(checkout, tags, changelog, release):
    head = commit(checkout, {"CHANGELOG/CHANGELOG-1.36.md": changelog})
    for tag in tags:
        git(checkout, "tag", tag)
    commit(checkout, {})
    git(checkout, "tag", "v1.40.0")

    assert source(f"{checkout}@{head}").version == f"v{release}+{head[:14]}"


def test_a_shallow_sparse_clone_without_tags_is_built_whole(checkout, builds, tmp_path):
    git(checkout, "tag", "v1.36.0-beta.0")
    head = commit(checkout, {})
    git(tmp_path, "clone", "--depth=1", "--no-tags", "--sparse", checkout.as_uri(), "clone")
    git(tmp_path / "clone", "sparse-checkout", "add", "cmd")

    built(tmp_path / "clone")

    assert (source(tmp_path / "clone").version, builds) == (f"v1.36.0-alpha.0+{head[:14]}", [FILES])


def test_a_branch_of_upstream_is_fetched_each_time_and_a_commit_once(checkout, builds):
    first = source("@master").commit
    second = commit(checkout, saying("second"))
    git(checkout, "update-ref", "refs/pull/7/head", first)

    assert (source("@master").commit, source("@pull/7/head").commit) == (second, first)
    assert sources.pinned("@master") == f"@{second}"
    assert sources.pinned(f"{checkout}@HEAD~1") == f"{checkout}@{first}"
    assert sources.pinned(str(checkout)) == str(checkout)
    shutil.rmtree(checkout)
    built(f"@{second}")
    assert builds == [FILES | saying("second")]
    with pytest.raises(CannotDownload, match=sources.REPOSITORY_VARIABLE):
        source("@master")


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ("{}@nope", "has no commit named 'nope'"),
        ("{}@", "has no commit named ''"),
        ("{}@--all", "has no commit named '--all'"),
        ("{}/cmd@HEAD", "Git cannot read"),
        ("@nope", "no branch, tag or commit named nope"),
        ("@" + "1" * 40, "no branch, tag or commit named 1111"),
        ("@--upload-pack=x", "takes a branch, a tag or a full commit"),
        ("@a:b", "takes a branch, a tag or a full commit"),
    ],
)
def test_a_wrong_name_is_a_mistake_of_usage(checkout, asked, words):
    with pytest.raises(UsageError, match=words):
        source(asked.format(checkout))


def test_a_commit_that_is_too_old_or_a_machine_that_runs_no_cluster_costs_no_build(checkout, builds, monkeypatch):
    monkeypatch.setattr("dra_conformance.cluster.native.host.obstacles", lambda _: ["It needs root."])
    with pytest.raises(HarnessError, match="needs root"):
        backends.choose(ClusterOptions(backend="native", kubernetes=str(checkout)), "run")
    commit(checkout, {f"{BASE}/version/base.go": 'const DefaultKubeBinaryVersion = "1.33"'})
    with pytest.raises(HarnessError, match="too old"):
        built(checkout)

    assert not builds


def test_a_gate_that_the_commit_does_not_have_yet_is_not_set(checkout, builds):
    commit(checkout, saying("DRADeviceTaints DRAAdminAccess"))
    choice = kubernetes.choose(str(built(checkout)))

    gates = choice.gates("1.36.0", {"Mine": True}, stock=False)

    assert gates == {"DRADeviceTaints": True, "DRAAdminAccess": True, "Mine": True}


def test_the_builds_used_last_are_kept_and_those_of_running_clusters(checkout, builds, monkeypatch):
    monkeypatch.setattr(source_builds, "MOST_KEPT", 2)
    (cluster := ClusterFolder.named("dev")).create("native")
    cluster.handle_file.write_text(str(running := built(checkout)))
    cluster.owner.release()
    commits = [commit(checkout, saying(word)) for word in "abc"]
    a, b = (built(f"{checkout}@{one}") for one in commits[:2])
    for age, folder in enumerate([running, a, b]):
        os.utime(folder.parent, (age, age))

    built(f"{checkout}@{commits[0]}")
    c = built(f"{checkout}@{commits[2]}")

    assert [folder.exists() for folder in (running, a, b, c)] == [True, True, False, True]
