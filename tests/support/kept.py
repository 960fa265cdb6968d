"""A kept cluster that the tests of one file share, and profiles to run on it."""

import json
from contextlib import contextmanager

from dra_conformance.catalogue.needs import Needs
from dra_conformance.cluster import backends
from dra_conformance.cluster.state import ClusterFolder
from support.cli import Cli
from tools.checkout import NATIVE


@contextmanager
def kept_cluster(folder):
    cli = Cli(folder, folder / "s")
    cli("cluster", "up", *NATIVE).expect(0)
    try:
        yield cli
    finally:
        cli.close()


def on_kept(kept, *arguments):
    return kept.run("--cluster=dev", "-n0", *arguments)


def attach(kept):
    return backends.attach(backends.read_handle(ClusterFolder(kept.state / "dev")), Needs())


def as_existing(kept):
    return ["--backend=existing", f"--kubeconfig={kept.state / 'dev/kubeconfig'}", "--node=node-1"]


def driver_option(cli, name, **fields):
    file = cli.folder / "profile.yaml"
    file.write_text(json.dumps({"driver": name, "deviceClass": name, **fields}))
    return f"--driver={file}"
