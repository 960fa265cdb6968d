"""Reads a Git repository, and changes nothing in it unless told to fetch."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from dra_conformance.errors import HarnessError

# Git sets them for a hook or a `rebase --exec`, where they would stand for another repository.
_INHERITED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")


class GitError(HarnessError):
    pass


@dataclass(frozen=True)
class Repository:
    folder: Path

    def run(self, *arguments: str, **variables: str) -> str:
        if not shutil.which("git"):
            raise HarnessError("Building a checkout or a commit needs git on PATH.")
        environment = {name: value for name, value in os.environ.items() if name not in _INHERITED}
        # A folder that is no repository must not be taken for one above it.
        environment |= {"GIT_CEILING_DIRECTORIES": str(self.folder.resolve().parent), "GIT_OPTIONAL_LOCKS": "0"}
        done = subprocess.run(
            ["git", "-C", self.folder, *arguments],
            env=environment | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        if done.returncode:
            raise GitError(done.stderr.decode(errors="replace").strip())
        return os.fsdecode(done.stdout)

    def answer(self, *arguments: str) -> str:
        """Empty if Git has none."""
        try:
            return self.run(*arguments).strip()
        except GitError:
            return ""

    def commit_named(self, revision: str) -> str:
        return self.answer("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")

    def changed_files(self) -> dict[str, bool]:
        """Those that differ from HEAD, each with whether Git tracks it. Ignored files are left out."""
        entries = self.run("status", "--porcelain", "-z", "--untracked-files=all", "--no-renames").split("\0")
        return {entry[3:]: not entry.startswith("??") for entry in entries if entry}

    def export(self, commit: str, target: Path, index: Path) -> None:
        """`git archive` would write the commit's id into packages that all others import, and so rebuild them all."""
        settings = [f"--work-tree={target}"]
        for name in ("autocrlf", "fsmonitor", "sparseCheckout", "splitIndex"):
            settings += ["-c", f"core.{name}=false"]
        self.run(*settings, "read-tree", commit, GIT_INDEX_FILE=str(index))
        self.run(*settings, "checkout-index", "--all", GIT_INDEX_FILE=str(index))
