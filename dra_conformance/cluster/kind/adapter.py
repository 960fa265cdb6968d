"""The only module that imports pytest-kind, which is under the GPL.

It runs as a process of its own: pytest-kind has no time-outs, takes the engine from the environment, and writes a
`.pytest-kind` folder into the working directory, which here is the cluster's.
"""

import os
import subprocess
import sys
from pathlib import Path
from typing import IO

from dra_conformance.cluster.kind import plan
from dra_conformance.cluster.state import ClusterFolder


def start(verb: str, folder: ClusterFolder, log: IO[bytes]) -> subprocess.Popen[bytes]:
    """Begin to `create` or `delete` the cluster, in a process group of its own."""
    cluster = plan.read_plan(folder)
    # On a network of its own, a cluster meets no other, and a node that reboots gets its address back.
    network = {f"KIND_EXPERIMENTAL_{cluster.engine.program.upper()}_NETWORK": cluster.name}
    return subprocess.Popen(
        [sys.executable, "-m", __name__, verb, str(folder.path)],
        env=cluster.engine.environment() | network,
        stdin=subprocess.DEVNULL,
        stdout=log,
        stderr=log,
        process_group=0,
    )


def _main(verb: str, folder: ClusterFolder) -> None:
    from pytest_kind import KindCluster

    cluster = plan.read_plan(folder)
    os.chdir(folder.path)
    if not Path(cluster.kind).is_file():
        # pytest-kind would download an old release to that path.
        sys.exit(f"{cluster.kind} is gone.")
    kind = KindCluster(cluster.name, folder.kubeconfig, cluster.image, kind_path=Path(cluster.kind))
    try:
        if verb == "create":
            kind.create(plan.config_file(folder))
        else:
            kind.delete()
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)


if __name__ == "__main__":
    _main(sys.argv[1], ClusterFolder(Path(sys.argv[2])))
