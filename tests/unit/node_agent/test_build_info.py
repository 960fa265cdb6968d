"""The version of a dependency, from what Go's linker records."""

import os
import shutil
import subprocess

import pytest

from node_agent.inspect.build_info import build_info, module_version, module_version_in_process

MODULE = "k8s.io/dynamic-resource-allocation"
DEPENDENCY = f"dep\t{MODULE}\tv0.36.1\th1:a=\n"


def program(lines):
    info = f"path\texample.com/plugin\n{lines}build\tGOOS=linux\n".encode()
    return bytes.fromhex("3077af0c9274080241e1c107e6d618e6") + info + bytes.fromhex("f932433186182072008242104116d8f2")


@pytest.mark.parametrize(
    ("lines", "version"),
    [
        (DEPENDENCY, "v0.36.1"),
        (f"{DEPENDENCY}dep\tk8s.io/api\tv0.0.0\n=>\t./api\t(devel)\t\n", "v0.36.1"),
        (f"dep\t{MODULE}\tv0.0.0\n=>\t{MODULE}\tv0.37.0\th1:a=\n", "v0.37.0"),
        (f"{DEPENDENCY}=>\texample.com/fork\tv0.36.1\th1:a=\n", None),
        (f"{DEPENDENCY}=>\t../fork\t(devel)\t\n", None),
        (f"{DEPENDENCY}=>\t../our fork\t(devel)\t\n", None),
        (f"{DEPENDENCY}=>\t../fork\t\t\n", None),
        (f"dep\t{MODULE}-extras\tv0.36.1\n", None),
        ("", None),
    ],
)
def test_only_upstreams_own_module_has_a_version(lines, version):
    assert module_version(build_info(b"\x7fELF\xff" + program(lines) + b"\x00"), MODULE) == version


def test_a_program_that_embeds_another_says_nothing():
    assert build_info(program(DEPENDENCY) + program("")) == build_info(b"#!/bin/sh") == ""
    assert build_info(program(DEPENDENCY) * 2) == build_info(program(DEPENDENCY))


def test_it_reads_the_program_that_a_process_runs(tmp_path):
    file = tmp_path / "cat"
    shutil.copy(shutil.which("cat"), file)
    file.write_bytes(file.read_bytes() + program(DEPENDENCY))

    with subprocess.Popen([file], stdin=subprocess.PIPE) as process:
        file.unlink()
        assert module_version_in_process(process.pid, MODULE) == "v0.36.1"

    assert module_version_in_process(process.pid, MODULE) is None
    assert module_version_in_process(os.getpid(), MODULE) is None
