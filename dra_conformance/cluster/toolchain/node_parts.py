"""Fetches a node's programs: from Debian's archive if there is a mirror, else from their makers' releases."""

from collections.abc import Sequence
from pathlib import Path

from dra_conformance.cluster.toolchain import debian, pins, releases
from dra_conformance.cluster.toolchain.releases import Project


def cached(project: Project, architecture: str | None = None) -> Path | None:
    """The folder that holds the programs, if nothing need be fetched."""
    packaged = pins.debian_program(project.name, architecture)
    if tree := debian.cached_package(packaged):
        return tree / packaged.folder
    return releases.cached(project, pins.release(project.name), architecture)


def can_be_had(project: Project, architecture: str) -> bool:
    return bool(releases.is_published(project, architecture) or cached(project, architecture) or debian.mirror())


def obtain(projects: Sequence[Project], architecture: str | None = None) -> list[Path]:
    """Each project's folder of programs. They are asked for together so that apt reads its lists once."""
    missing = [project for project in projects if not cached(project, architecture)]
    if missing and debian.mirror():
        debian.packages([pins.debian_program(project.name, architecture) for project in missing])
    return [
        cached(project, architecture) or releases.obtain(project, pins.release(project.name), architecture)
        for project in projects
    ]
