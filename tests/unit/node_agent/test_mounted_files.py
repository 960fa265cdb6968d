"""On the node and in a container, the same small regular files are read, and nothing else."""

import os
import subprocess

import pytest

from dra_conformance.driver.devices import container_details
from dra_conformance.driver.devices.container_edits import MOUNT, Edit
from node_agent.inspect.mounted_files import LARGEST, MOST_FILES, contents


def on_node(path):
    return contents([str(path)])[str(path)]


def in_container(path):
    done = subprocess.run(
        container_details.command([Edit(MOUNT, str(path))]), capture_output=True, timeout=30, check=True
    )
    return {edit.name.removeprefix(str(path)): edit.value for edit in container_details.parse(done.stdout.decode())}


@pytest.fixture(params=[on_node, in_container])
def read(request):
    return request.param


def test_a_mounted_file_is_read_up_to_a_bound(read, tmp_path):
    (file := tmp_path / "it's $here").write_text("a" * (LARGEST + 1))

    assert read(file) == {"": "a" * LARGEST}


def test_of_a_folder_only_regular_files_near_the_top_are_read(read, tmp_path):
    (tmp_path / "in/deep").mkdir(parents=True)
    for name in ("top", "in/near", "in/deep/far", ".draft", "driver.log", "libgpu.so.1"):
        (tmp_path / name).write_text(f"{name}\n")
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "device").symlink_to("/dev/zero")
    (tmp_path / "dangling").symlink_to(tmp_path / "missing")

    assert read(tmp_path) == {"/top": "top\n", "/in/near": "in/near\n"}


def test_the_number_of_files_is_bounded(read, tmp_path):
    for number in range(MOST_FILES + 5):
        (tmp_path / f"{number:03}").write_text("x")

    assert len(read(tmp_path)) == MOST_FILES


def test_what_is_missing_has_no_contents(read, tmp_path):
    assert read(tmp_path / "missing") == {}
