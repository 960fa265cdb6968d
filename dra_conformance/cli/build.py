"""`build`: releases for a machine that reaches a Go module proxy and no download site."""

from typing import Annotated

import typer


def build(
    versions: Annotated[list[str], typer.Argument(metavar="VERSION...", help="Such as 1.37 or 1.38.0-rc.0.")],
    kind: Annotated[bool, typer.Option("--kind", help="Also build the release of kind that starts each.")] = False,
) -> None:
    """Build releases of Kubernetes from their Go modules, into the cache. `--kubernetes` then finds them."""
    from dra_conformance.cluster.kind.packages import kind_for
    from dra_conformance.cluster.toolchain import kubernetes, releases

    for release in list(map(kubernetes.release_named, versions)):
        print(f"Kubernetes {release} is in {releases.build(releases.KUBERNETES, release)}")
        if kind:
            print(f"Its kind is in {releases.build(releases.KIND, kind_for(str(release)))}")
