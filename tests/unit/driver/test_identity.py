"""Naming the build of the driver under test."""

import hashlib
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dra_conformance.cluster import image_archive
from dra_conformance.driver.launch.identity import DriverBuild, go_version, identify, of_pod
from dra_conformance.driver.profile.model import LoadedProfile, Profile
from dra_conformance.errors import HarnessError, UsageError
from node_agent import protocol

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
    mounts = [{"name": "registry", "mountPath": "/registry"}] if registers else []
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
        ("example.com/d:v1", f"example.com/d@{DIGEST}", DriverBuild(None, DIGEST, "image example.com/d:v1")),
        ("example.com:5000/d", DIGEST, DriverBuild(None, DIGEST, "image example.com:5000/d")),
        (f"d:v1@{DIGEST}", f"docker-pullable://d@{DIGEST}", DriverBuild(None, DIGEST, "image d:v1")),
        ("d:v1", "", DriverBuild(None, None, "image d:v1")),
    ],
)
def test_an_image_is_that_of_the_container_that_registers(image, image_id, expected):
    assert of_pod(pod(image, image_id)) == expected


def test_of_two_images_that_could_be_the_driver_none_is_named():
    assert of_pod(pod("d:v1", registers=False)) == DriverBuild()


def test_an_installed_driver_is_the_pod_behind_the_registration_socket(tmp_path):
    other = pod("other:v5") | {"metadata": {"uid": "other"}}
    node = client(lambda: SimpleNamespace(pod="ours"), other, pod("d:v1"))
    assert identify(profile(tmp_path), node) == DriverBuild("v1", DIGEST, "image d:v1", "the image's tag")


@pytest.mark.parametrize(
    ("tag", "label", "app_version", "expected"),
    [
        ("v2.0", "22.04", "1.10", ("v2.0", "the image's tag")),
        ("latest", "2.1.0", "1.10", ("2.1.0", "the image's label")),
        ("abc1234", "22.04", "1.10", ("abc1234", "the image's tag")),
        ("latest", None, "1.10", ("1.10", "the chart's appVersion")),
        ("latest", None, "latest", ("0.3.0", "the chart's version")),
    ],
)
def test_the_version_is_the_tag_or_the_first_with_a_number(tmp_path, tag, label, app_version, expected):
    (tmp_path / "Chart.yaml").write_text(f"{{apiVersion: v2, name: c, version: 0.3.0, appVersion: '{app_version}'}}")
    settings = {"Labels": {"org.opencontainers.image.version": label}}
    image_archive.write(tmp_path / "d.tar", f"docker.io/library/d:{tag}", [], env=[], command=[], settings=settings)
    loaded = profile(tmp_path, launch={"helm": {"chart": "."}, "images": ["d.tar"]})

    found = identify(loaded, client(lambda: SimpleNamespace(pod="ours"), pod(f"d:{tag}")))

    assert (found.version, found.version_source, found.chart) == (*expected, "c 0.3.0")


def test_of_an_images_programs_the_one_that_registered_is_named(tmp_path):
    for name in ("first", "second"):
        (tmp_path / name).write_bytes(go_program("(devel)", name))
    digest = digest_of((tmp_path / "second").read_bytes())
    node = client(lambda: SimpleNamespace(pod="ours", pid=7), pod("d:v1"))
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: c, version: 0.3.0, appVersion: v1}")
    node.loaded = profile(tmp_path, launch={"helm": {"chart": "."}, "binaries": {"d": ["first", "second"]}})
    node.call = {protocol.Digest("/proc/7/exe"): digest.removeprefix("sha256:")}.get

    assert identify(node.loaded, node) == DriverBuild(
        "local build in chart c 0.3.0", digest, "program second", None, "c 0.3.0"
    )


def test_what_cannot_be_read_is_unknown_and_ends_no_run(tmp_path):
    def broken():
        raise HarnessError("the agent is gone")

    assert identify(profile(tmp_path, version="7"), client(broken)) == DriverBuild("7")
    assert identify(profile(tmp_path, launch={"command": ["./gone"]}), None) == DriverBuild()


def on_base(folder, entry, command, program):
    """What `identify` says if the base's `program` has registered."""
    (folder / "plugin").write_bytes(go_program("v9.0.0"))
    (folder / "main.py").write_bytes(b"pass")
    running = pod("d:v1")
    running["spec"]["containers"][1]["command"] = command
    node = client(lambda: SimpleNamespace(pod="ours", pid=7), running)
    node.loaded = profile(folder, launch={"manifests": ["."], "binaries": {"d": [entry]}, "baseImages": {"d": "d.tar"}})
    node.command = tuple
    link = SimpleNamespace(code=0, output=f"{program}\n")
    node.call = {protocol.Digest("/proc/7/exe"): "ab" * 32, ("readlink", "/proc/7/exe"): link}.get
    return identify(node.loaded, node)


@pytest.mark.parametrize("entry", ["plugin", "main.py"])
def test_a_run_on_the_bases_own_build_is_refused(tmp_path, entry):
    with pytest.raises(UsageError, match=r"is /usr/bin/released of the base image d\.tar"):
        on_base(tmp_path, entry, ["released"], "/usr/bin/released")


@pytest.mark.parametrize(
    ("entry", "command", "artifact"),
    [
        ("main.py:/app/main.py", ["sh", "-c", "cd /app && python3 main.py"], "script main.py"),
        ("main.py", ["python3", "/opt/released.py"], None),
        ("plugin", ["python3", "-m", "released"], None),
    ],
)
def test_behind_an_interpreter_only_a_script_that_is_started_is_named(tmp_path, entry, command, artifact):
    assert on_base(tmp_path, entry, command, "/usr/bin/python3.11").artifact == artifact


def test_a_chart_gives_no_version_before_the_pod_was_seen(tmp_path):
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: c, version: 0.3.0, appVersion: v1}")
    assert identify(profile(tmp_path, launch={"helm": {"chart": "."}}), None) == DriverBuild(chart="c 0.3.0")
