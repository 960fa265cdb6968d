"""What the backends share: the launch of a janitor, image archives, and the private engine's command."""

import hashlib
import io
import json
import subprocess
import sys
import tarfile

import pytest

from dra_conformance.cluster import image_archive, janitor
from dra_conformance.cluster.state import ClusterFolder
from dra_conformance.errors import HarnessError


def test_a_janitor_that_ends_at_once_is_reported_with_its_log(state):
    folder = ClusterFolder.named("one")
    folder.create("native")

    with pytest.raises(HarnessError, match=r"janitor did not start\. no cgroups"):
        janitor.launch(folder, [sys.executable, "-c", "raise SystemExit('no cgroups')"])

    folder.owner.release()


def test_an_archive_names_its_layers_by_their_content(tmp_path):
    lower = image_archive.layer({"bin/box": b"x"}, mode=0o755, folders={"tmp": 0o1777}, links={"bin/sh": "box"})
    layers = [lower, image_archive.layer({"etc/a": b"y"})]

    image_archive.write(tmp_path / "image.tar", "a.test/b:c", layers, env=["A=1"], command=["sh"])

    with tarfile.open(tmp_path / "image.tar") as saved:
        files = {name: saved.extractfile(name).read() for name in saved.getnames()}
    (manifest,) = json.loads(files["manifest.json"])
    config = json.loads(files[manifest["Config"]])
    assert (manifest["RepoTags"], config["config"]) == (["a.test/b:c"], {"Env": ["A=1"], "Cmd": ["sh"]})
    assert [files[name] for name in manifest["Layers"]] == layers
    assert config["rootfs"]["diff_ids"] == [f"sha256:{hashlib.sha256(layer).hexdigest()}" for layer in layers]
    with tarfile.open(fileobj=io.BytesIO(lower)) as tar:
        assert (tar.getmember("tmp").mode, tar.getmember("bin/box").mode) == (0o1777, 0o755)
        assert tar.getmember("bin/sh").linkname == "box"


def test_the_private_engine_asks_for_a_command():
    command = [sys.executable, "-m", "tools.private_engine"]

    done = subprocess.run(command, capture_output=True, text=True, check=False)

    assert (done.returncode, done.stderr.splitlines()[0]) == (2, "Give a command to run.")
