"""The source of Kubernetes that `--kubernetes` names: CHECKOUT, CHECKOUT@REVISION, or @REVISION of upstream."""

import hashlib
import os
import re
import sys
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from filelock import FileLock

from dra_conformance.cluster.toolchain import pins
from dra_conformance.cluster.toolchain.git import GitError, Repository
from dra_conformance.errors import CannotDownload, HarnessError, UsageError
from dra_conformance.paths import cache_dir

REPOSITORY_VARIABLE = "DRA_CONFORMANCE_KUBERNETES_REPOSITORY"
_COMMIT = re.compile(r"[0-9a-f]{40}")
_UPSTREAM_REVISION = re.compile(r"\w[\w./-]*", re.ASCII)
_RELEASE = r"v(1\.\d+\.\d+(?:-(?:alpha|beta|rc)\.\d+)?)"
_VERSION_FILE = "staging/src/k8s.io/component-base/version/base.go"


@dataclass(frozen=True)
class Name:
    # None for upstream's repository.
    checkout: Path | None
    # None for the files as they are, committed or not.
    revision: str | None


@dataclass(frozen=True)
class Source:
    repository: Repository
    commit: str
    # The newest that the commit is known to follow.
    release: pins.Release
    # The content of each file that differs from the commit. None if it was deleted.
    changes: dict[str, bytes | None] = field(default_factory=dict, repr=False)

    @property
    def version(self) -> str:
        return f"v{self.release}+{self.commit[:14]}{'-dirty' * bool(self.changes)}"

    @property
    def identity(self) -> str:
        """Equal for sources that give the same programs."""
        digest = hashlib.sha256(repr(sorted(self.changes.items())).encode()).hexdigest()
        return f"{self.release}-{self.commit[:14]}" + f"-{digest[:14]}" * bool(self.changes)


def name_in(asked: str | None) -> Name | None:
    """None for a version or a folder of binaries. A folder's name may hold an @, and so may a revision."""
    if asked is None:
        return None
    if os.path.isdir(whole := _folder(asked)):
        return Name(whole, None) if (whole / "go.mod").exists() and (whole / "cmd/kubelet").is_dir() else None
    if asked.startswith("@") or _COMMIT.fullmatch(asked):
        return Name(None, asked.removeprefix("@"))
    splits = ((_folder(asked[: at.start()]), asked[at.end() :]) for at in re.finditer("@", asked))
    return next((Name(*split) for split in reversed(list(splits)) if os.path.isdir(split[0])), None)


def pinned(asked: str | None) -> str | None:
    """The same with the commit in place of a name that may move."""
    name = name_in(asked)
    if asked is None or name is None or name.revision is None:
        return asked
    return f"{asked.removesuffix(name.revision).removesuffix('@')}@{resolve(name).commit}"


@cache
def resolve(name: Name) -> Source:
    """Once, so that every round of a run tests the same, even if a branch moves or a file is edited."""
    if name.checkout is None:
        repository, commit = _from_upstream(name.revision or "")
    else:
        repository = Repository(name.checkout)
        commit = _commit_of(repository, "HEAD" if name.revision is None else name.revision)
    changes = _changes_in(repository) if name.revision is None else {}
    return Source(repository, commit, _release_of(repository, commit), changes)


def _folder(text: str) -> Path:
    return Path(os.path.expanduser(text)).absolute()


def _commit_of(repository: Repository, revision: str) -> str:
    try:
        repository.run("rev-parse", "--git-dir")
    except GitError as error:
        raise UsageError(
            f"Git cannot read {repository.folder}: {error}\n"
            "Source outside Git can be built with its own `make`, and --kubernetes then takes its _output/bin."
        ) from None
    if not (commit := repository.commit_named(revision)):
        raise UsageError(f"{repository.folder} has no commit named {revision!r}.")
    return commit


def _from_upstream(revision: str) -> tuple[Repository, str]:
    """Fetches that commit alone, without its history."""
    if not _UPSTREAM_REVISION.fullmatch(revision):
        raise UsageError(f"--kubernetes takes a branch, a tag or a full commit after @; got {revision!r}.")
    repository = Repository(cache_dir() / "kubernetes.git")
    url = os.environ.get(REPOSITORY_VARIABLE) or pins.kubernetes_repository()
    url = os.path.abspath(url) if os.path.exists(url) else url
    try:
        repository.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(cache_dir() / ".kubernetes.git.lock"):
            repository.run("init", "--bare", "--quiet")
            return repository, repository.commit_named(f"refs/fetched/{revision}") or _fetch(repository, url, revision)
    except OSError as error:
        raise HarnessError(f"Cannot fill the cache in {cache_dir()}: {error}.") from error


def _fetch(repository: Repository, url: str, revision: str) -> str:
    print(f"Fetching {revision} of Kubernetes", file=sys.stderr)
    # The cache's lock is held, so these are of a fetch that was killed.
    (repository.folder / "shallow.lock").unlink(missing_ok=True)
    try:
        repository.run("fetch", "--depth=1", "--no-tags", "--", url, revision, LC_ALL="C", GIT_TERMINAL_PROMPT="0")
    except GitError as error:
        if re.search("couldn't find remote ref|not our ref", str(error)):
            raise UsageError(
                f"Kubernetes' repository has no branch, tag or commit named {revision}. A commit needs all 40 digits."
            ) from None
        raise CannotDownload(f"Cannot fetch {revision}: {error}\n{REPOSITORY_VARIABLE} chooses another URL.") from None
    commit = repository.commit_named("FETCH_HEAD")
    # The next fetch then brings only what has changed.
    repository.run("update-ref", f"refs/fetched/{commit}", commit)
    if re.fullmatch(_RELEASE, revision):
        repository.run("update-ref", f"refs/tags/{revision}", commit)
    return commit


def _changes_in(repository: Repository) -> dict[str, bytes | None]:
    """A new folder at the top, such as a run's reports/, counts only for its Go files."""
    folders = repository.run("ls-tree", "-d", "-z", "--name-only", "HEAD").split("\0")
    files = {
        name: repository.folder / name
        for name, is_tracked in repository.changed_files().items()
        if is_tracked or name.endswith(".go") or name.partition("/")[0] in folders
    }
    return {name: file.read_bytes() if file.is_file() else None for name, file in files.items() if not file.is_dir()}


def _release_of(repository: Repository, commit: str) -> pins.Release:
    """A shallow clone has no tags and a fork has old ones, so the commit's own files are asked too."""
    declared = repository.answer("show", f"{commit}:{_VERSION_FILE}")
    minors = re.findall(r'DefaultKubeBinaryVersion\s*=\s*"(1\.\d+)"', declared)
    found = [f"{minor}.0-alpha.0" for minor in minors]
    for minor in minors:
        changelog = repository.answer("show", f"{commit}:CHANGELOG/CHANGELOG-{minor}.md")
        found += re.findall(rf"^# {_RELEASE}\s*$", changelog, re.MULTILINE)
    tags = repository.answer("tag", "--list", "v1.*", "--merged", commit)
    found += re.findall(rf"^{_RELEASE}$", tags, re.MULTILINE)
    if not found:
        raise UsageError(f"{commit[:14]} is not a commit of Kubernetes: it has no release tag and no {_VERSION_FILE}.")
    return max(map(pins.Release, found))
