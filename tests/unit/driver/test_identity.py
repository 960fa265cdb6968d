"""Naming the build of the driver under test."""

import hashlib
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dra_conformance.driver.launch.identity import DriverBuild, go_version, identify, of_pod
from dra_conformance.driver.profile.model import LoadedProfile, Profile
from dra_conformance.errors import HarnessError

DIGEST = f"sha256:{'ab' * 32}"
START, END = bytes.fromhex("3077af0c9274080241e1c107e6d618e6"), bytes.fromhex("f932433186182072008242104116d8f2")
COMMIT = "build\tvcs.revision=0123456789abcdef0123\nbuild\tvcs.modified={}\n"


def go_program(version, more=""):
    info = f"path\texample.com/d/cmd\nmod\texample.com/d\t{version}\t\ndep\tk8s.io/api\tv0.34.0\th1:x\n{more}"
    return b"\x7fELF" + START + info.encode() + END


def profile(folder, **fields):
    return LoadedProfile(profile=Profile.model_validate({"driver": "d.io", "deviceClass": "d"} | fields), folder=folder)


def digest_of(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def pod(image, image_id=f"example.com/d@{DIGEST}", *, registers=True):
    mounts = [{"name": "registry"}] if registers else []
    return {
        "metadata": {"uid": "ours"},
        "spec": {
            "containers": [
                {"name": "sidecar", "image": "probe:v9"},
                {"name": "plugin", "image": image, "volumeMounts": mounts},
            ],
            "volumes": [{"name": "registry", "hostPath": {"path": "/var/lib/kubelet/plugins_registry"}}],
        },
        "status": {
            "containerStatuses": [{"name": "sidecar", "imageID": "sha256:00"}, {"name": "plugin", "imageID": image_id}]
        },
    }


def client(registration, *pods):
    api = SimpleNamespace(all=lambda kind, fields: pods)
    return SimpleNamespace(registration=registration, api=api, node=SimpleNamespace(name="node"))


@pytest.mark.parametrize(
    ("program", "version"),
    [
        (go_program("v0.2.1", COMMIT.format("false")), "v0.2.1"),
        (go_program("(devel)", COMMIT.format("false")), "0123456789ab"),
        (go_program("(devel)", COMMIT.format("true")), "0123456789ab+dirty"),
        (go_program("(devel)"), None),
        (go_program("v1.0.0") + go_program("v2.0.0"), None),
        (go_program("v1.0.0")[:-1], None),
        (b"#!/bin/sh\n", None),
    ],
)
def test_the_version_of_a_go_program(program, version):
    assert go_version(program) == version


@given(st.binary(), st.binary())
def test_the_rest_of_the_program_does_not_matter(before, after):
    # Go writes the text twice, and a program that reads build info holds the bare marks too.
    assert go_version(before + START + END + go_program("v1.0.0") * 2 + after) == "v1.0.0"


def test_a_program_is_named_by_its_content_and_the_profile_overrides_its_version(tmp_path):
    (tmp_path / "plugin").write_bytes(content := go_program("v0.2.1"))
    launch = {"command": ["./plugin", "-c"]}

    assert identify(profile(tmp_path, launch=launch), None) == DriverBuild(
        "v0.2.1", digest_of(content), "program plugin"
    )
    assert identify(profile(tmp_path, launch=launch, version="7"), None).version == "7"


@pytest.mark.parametrize(
    ("command", "is_named"),
    [
        (["python3", "-u", "driver.py"], True),
        (["/usr/bin/env", "A=b", "python3.11", "driver.py"], True),
        (["python3", "-m", "driver", "driver.py"], False),
        (["sh", "-ec", "driver.py"], False),
        (["bash"], False),
    ],
)
def test_an_interpreter_is_never_taken_for_the_driver(tmp_path, command, is_named):
    (tmp_path / "driver.py").write_bytes(b"pass")
    expected = DriverBuild(None, digest_of(b"pass"), "script driver.py") if is_named else DriverBuild()
    assert identify(profile(tmp_path, launch={"command": command}), None) == expected


@pytest.mark.parametrize(
    ("image", "image_id", "expected"),
    [
        ("example.com/d:v1", f"example.com/d@{DIGEST}", DriverBuild("v1", DIGEST, "image example.com/d:v1")),
        ("example.com:5000/d", DIGEST, DriverBuild(None, DIGEST, "image example.com:5000/d")),
        (f"d:v1@{DIGEST}", f"docker-pullable://d@{DIGEST}", DriverBuild("v1", DIGEST, "image d:v1")),
        ("d:v1", "", DriverBuild("v1", None, "image d:v1")),
    ],
)
def test_an_image_is_that_of_the_container_that_registers(image, image_id, expected):
    assert of_pod(pod(image, image_id)) == expected


def test_of_two_images_that_could_be_the_driver_none_is_named():
    assert of_pod(pod("d:v1", registers=False)) == DriverBuild()


def test_an_installed_driver_is_the_pod_behind_the_registration_socket(tmp_path):
    other = pod("other:v5") | {"metadata": {"uid": "other"}}
    node = client(lambda: SimpleNamespace(pod="ours"), other, pod("d:v1"))
    assert identify(profile(tmp_path), node) == DriverBuild("v1", DIGEST, "image d:v1")


def test_what_cannot_be_read_is_unknown_and_ends_no_run(tmp_path):
    def broken():
        raise HarnessError("the agent is gone")

    assert identify(profile(tmp_path, version="7"), client(broken)) == DriverBuild("7")
    assert identify(profile(tmp_path, launch={"command": ["./gone"]}), None) == DriverBuild()
