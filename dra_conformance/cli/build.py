"""`build`: Kubernetes from source, ahead of a run or for a machine that reaches no download site."""

from typing import Annotated

import typer


def build(
    asked: Annotated[list[str], typer.Argument(metavar="VERSION|SOURCE...", help="Such as 1.37 or @master.")],
    kind: Annotated[bool, typer.Option("--kind", help="Also build the release of kind that starts each.")] = False,
) -> None:
    """Build releases from their Go modules, or checkouts and commits, into the cache. `--kubernetes` finds them."""
    from dra_conformance.cluster.kind.packages import kind_for
    from dra_conformance.cluster.toolchain import kubernetes, releases, source_builds, sources

    named = [sources.name_in(word) or kubernetes.release_named(word) for word in asked]
    for one in [sources.resolve(one) if isinstance(one, sources.Name) else one for one in named]:
        if isinstance(one, sources.Source):
            release = kubernetes.choose(str(folder := source_builds.obtain(one)), runs_here=False).release
            print(f"Kubernetes {one.version} is in {folder}")
        else:
            release = one
            print(f"Kubernetes {release} is in {releases.build(releases.KUBERNETES, release)}")
        if kind:
            print(f"Its kind is in {releases.build(releases.KIND, kind_for(str(release)))}")
