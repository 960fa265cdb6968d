"""A kept cluster that the tests of one file share, and profiles to run on it."""

import json
from contextlib import contextmanager

from support.cli import NATIVE, Cli


@contextmanager
def kept_cluster(folder):
    cli = Cli(folder, folder / "s")
    cli("cluster", "up", *NATIVE).expect(0)
    yield cli
    cli.close()


def on_kept(kept, *arguments):
    return kept.run("--cluster=dev", "-n0", *arguments)


def driver_option(cli, name, **fields):
    file = cli.folder / "profile.yaml"
    file.write_text(json.dumps({"driver": name, "deviceClass": name, **fields}))
    return f"--driver={file}"
