"""The images that are made from a profile's programs and scripts, on busybox or on a base image."""

import gzip
import hashlib
import json
import shutil

import pytest

from dra_conformance.cluster import image_archive
from dra_conformance.cluster.toolchain import pins
from dra_conformance.driver.launch import binary_images, image_contents, image_layout
from dra_conformance.driver.launch.container_commands import ContainerCommands
from dra_conformance.driver.launch.image_contents import ImageContents
from dra_conformance.driver.launch.image_layout import Layout
from dra_conformance.errors import UsageError

ARCHITECTURE = pins.go_architecture()
BUSYBOX = b"\0[\0[[\0env\0sh\0"
PROGRAM = b"\x7fELF\x02\x01".ljust(18, b"\0") + b"\x3e\0"
PLUGIN = "/usr/local/bin/plugin"
REGISTRY = {"volumes": [{"name": "registry", "hostPath": {"path": "/var/lib/kubelet/plugins_registry"}}]}
REGISTERS = {"volumeMounts": [{"name": "registry", "mountPath": "/registry"}]}


def on_busybox(loaded, entries):
    return Layout.of(loaded, entries, image_layout.with_shell(None, BUSYBOX))


def debian(files=None, **settings):
    own = {"usr/bin/sh": PROGRAM, "usr/bin/bash": PROGRAM, "usr/lib/libc.so.6": b"old"} | (files or {})
    layer = image_archive.layer(own, mode=0o755, links={"bin": "usr/bin", "lib": "usr/lib", "lib64": "/usr/lib"})
    return ImageContents([layer], settings)


def fitted(layout, spec=None, **container):
    container |= {"name": "c", "image": "i"}
    layout.fit(ContainerCommands(container, spec or REGISTRY))
    return container


def written(layout, tmp_path):
    layout.write(tmp_path / "image.tar", "a:b", ARCHITECTURE)
    return image_contents.read(tmp_path / "image.tar", ARCHITECTURE)


@pytest.mark.parametrize(
    ("container", "command", "links"),
    [
        ({}, None, []),
        ({"command": ["plugin"]}, ["plugin"], []),
        ({"command": ["/usr/bin/renamed", "-v"]}, ["/usr/bin/renamed", "-v"], ["/usr/bin/renamed"]),
        ({"args": ["/plugin", "-v"]}, None, ["/plugin"]),
        ({"command": ["./run"], "workingDir": "/app"}, ["./run"], ["/app/run"]),
        ({"args": ["serve"]}, [PLUGIN], []),
        ({"args": ["/etc/x/conf"], "volumeMounts": [{"mountPath": "/etc/x"}]}, [PLUGIN], []),
        ({"command": ["/bin/sh", "-c", "plugin"]}, ["/bin/sh", "-c", "plugin"], []),
        ({"args": ["sh", "-c", "probe || true\n/opt/plugin"]}, None, ["/opt/plugin"]),
        ({"args": ["sh", "-c", "probe; exec /opt/renamed"]} | REGISTERS, None, ["/opt/renamed"]),
    ],
)
def test_the_program_is_where_the_container_looks_for_it(folder_with, container, command, links):
    layout = on_busybox(folder_with({"bin/plugin": PROGRAM, "ids": "y"}), ["bin/plugin", "ids:/usr/share/"])

    assert fitted(layout, **container).get("command") == command
    assert sorted(layout.files) == [PLUGIN, "/usr/share/ids"]
    assert layout.links == dict.fromkeys(links, PLUGIN)


def test_an_only_program_may_be_a_shell_under_another_name(folder_with):
    layout = on_busybox(folder_with({"bin/bash": PROGRAM}), ["bin/bash"])
    fitted(layout, command=["/opt/shell"])
    assert layout.links == {"/opt/shell": "/usr/local/bin/bash"}


def test_a_container_takes_the_image_that_was_loaded():
    container = {"image": "a@sha256:00", "imagePullPolicy": "Always"}
    binary_images.use_loaded_image(container)
    assert container == {"image": "a:latest", "imagePullPolicy": "IfNotPresent"}


@pytest.mark.parametrize(
    ("entries", "command", "missing"),
    [
        (["bin/a"], ["bash"], "bash"),
        (["bin/a", "bin/b"], ["/manager"], "/manager"),
        (["bin/a"], ["sh", "/start.sh"], "/start.sh"),
        (["bin/a", "start.sh"], ["start.sh"], "bash"),
    ],
)
def test_a_program_that_the_image_would_lack_is_named(folder_with, entries, command, missing):
    layout = on_busybox(folder_with({"bin/a": "x", "bin/b": "y", "start.sh": "#!/usr/bin/env bash"}), entries)
    with pytest.raises(UsageError, match=f"Container c runs {missing},"):
        fitted(layout, command=command)


def test_a_script_finds_its_interpreter_and_its_programs(folder_with, tmp_path):
    script = b"\xef\xbb\xbf#!/bin/bash\r\nexec /usr/bin/plugin\r\n"
    loaded = folder_with({"start.sh": script, "bin/plugin": "#!/usr/bin/env sh\n"})
    layout = on_busybox(loaded, ["start.sh", "bin/plugin", shutil.which("bash")])

    fitted(layout, command=["/start.sh"])
    image = written(layout, tmp_path)

    assert image.content_of("/start.sh") == b"#!/bin/bash\nexec /usr/bin/plugin\n"
    assert [image.resolved(one) for one in ("/bin/bash", "/usr/bin/plugin", "/usr/bin/env")] == [
        "/usr/local/bin/bash",
        PLUGIN,
        "/bin/busybox",
    ]


def test_the_program_behind_a_shell_is_the_drivers(folder_with):
    layout = on_busybox(
        folder_with({"bin/a": PROGRAM, "bin/b": PROGRAM, "bin/bash": PROGRAM}), ["bin/bash", "bin/a", "bin/b"]
    )
    assert layout.main_program(ContainerCommands({"command": ["bash", "-c", "a --check\nb -v"]})).name == "b"


def test_a_dynamically_linked_program_brings_its_libraries(folder_with, tmp_path):
    loaded = folder_with({"bin/mac": b"\xcf\xfa\xed\xfe"})

    names = written(on_busybox(loaded, [shutil.which("bash")]), tmp_path).entries

    assert [part for part in ("usr/local/bin/bash", "/libc.so", "/ld-") if not any(part in one for one in names)] == []
    with pytest.raises(UsageError, match="built for macOS"):
        written(on_busybox(loaded, ["bin/mac"]), tmp_path)


def test_a_base_keeps_its_settings_links_and_libraries(folder_with, tmp_path):
    base = debian(Env=["PATH=/bin", "A=b=c"], User="1000", WorkingDir="/app", Cmd=["bash"])
    layout = Layout.of(folder_with({}), [f"{shutil.which('true')}:/bin/plugin"], image_layout.with_shell(base, BUSYBOX))

    container = fitted(layout, {"securityContext": {"runAsNonRoot": True}}, command=["bash", "-c", "plugin"])
    image = written(layout, tmp_path)

    assert "securityContext" not in container
    assert [image.settings[key] for key in ("User", "WorkingDir", "Cmd")] == ["1000", "/app", ["/bin/plugin"]]
    assert (image.environment["A"], image.environment["PATH"]) == ("b=c", "/usr/local/bin:/bin")
    assert [path for path in image.entries if path.startswith(("/bin/", "/lib/", "/lib64/"))] == []
    assert [path for path in image.entries if path.endswith(("/libc.so.6", "/busybox"))] == ["/usr/lib/libc.so.6"]


def test_a_base_without_a_shell_gets_busybox():
    base = image_layout.with_shell(ImageContents([image_archive.layer({"etc/a": b""})], {"Env": ["PATH=/a"]}), BUSYBOX)
    assert base.resolved(base.find("sh")) == "/bin/busybox"


@pytest.mark.parametrize(
    ("entrypoint", "kept", "command", "with_arguments"),
    [
        (["/opt/plugin"], True, ["-v"], None),
        (["/starts-it.sh"], True, ["-v"], None),
        (["tini", "--"], True, [PLUGIN], ["tini", "--", PLUGIN]),
        (["/passes-on.sh"], True, [PLUGIN], ["/passes-on.sh", PLUGIN]),
        (["/bin/sh"], False, [PLUGIN], [PLUGIN]),
    ],
)
def test_a_bases_entrypoint_stays_if_it_starts_the_program(
    folder_with, tmp_path, entrypoint, kept, command, with_arguments
):
    scripts = {"starts-it.sh": b"#!/bin/sh\n/opt/plugin", "passes-on.sh": b'#!/bin/sh\nexec "$@"'}
    base = debian(scripts | {"opt/plugin": b"released", "usr/bin/tini": PROGRAM}, Entrypoint=entrypoint, Cmd=["-v"])
    layout = Layout.of(folder_with({"bin/plugin": "new"}), ["bin/plugin"], base)

    assert fitted(layout, args=["--flag"]).get("command") == with_arguments
    image = written(layout, tmp_path)

    assert (image.settings["Entrypoint"], image.settings["Cmd"]) == (entrypoint * kept, command)
    assert image.content_of("/opt/plugin") == b"new"


def test_a_base_in_each_format(tmp_path):
    def blob(content):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        (tmp_path / "oci/blobs/sha256" / (digest := hashlib.sha256(content).hexdigest())).write_bytes(content)
        return {"digest": f"sha256:{digest}"}

    (tmp_path / "oci/blobs/sha256").mkdir(parents=True)
    layers = [image_archive.layer({"etc/a": b"a", "etc/gone/b": b""}), image_archive.layer({"etc/.wh.gone": b""})]
    packed = [blob(gzip.compress(layer)) for layer in layers]
    images = [blob({"config": blob({"architecture": one}), "layers": packed}) for one in ("unknown", "arm64")]
    index = {"manifests": [blob({"manifests": [*images, {"digest": "sha256:absent"}]})]}
    (tmp_path / "oci/index.json").write_text(json.dumps(index))
    shutil.make_archive(tmp_path / "oci", "tar", tmp_path / "oci")
    (tmp_path / "root/etc").mkdir(parents=True)
    (tmp_path / "root/etc/a").write_text("a")
    shutil.make_archive(tmp_path / "root", "gztar", tmp_path / "root")

    for name in ("oci", "oci.tar", "root", "root.tar.gz"):
        image = image_contents.read(tmp_path / name, "arm64")
        assert (image.content_of("/etc/a"), image.find("/etc/gone/b")) == (b"a", None)
    for name, words in (("oci", "one image for amd64.*arm64"), ("root/etc", "neither"), ("root/etc/a", "Cannot read")):
        with pytest.raises(UsageError, match=words):
            image_contents.read(tmp_path / name, "amd64")


@pytest.mark.parametrize(
    ("container", "settings"),
    [
        ({"command": ["python3", "main.py"], "workingDir": "/app"}, {}),
        ({"command": ["python3", "main.py"]}, {"WorkingDir": "/app"}),
        ({"command": ["sh", "-c", "cd /app && python3 main.py"]}, {}),
        ({"command": ["sh", "-c", 'cd "$HOME" && python3 main.py']}, {}),
        ({"command": ["python3", "-W", "ignore", "/app/main.py", "-c", "/etc/conf"]}, {}),
        ({"command": ["python3", "/app"]}, {}),
    ],
)
def test_a_python_driver_is_not_refused(folder_with, container, settings):
    base = debian({"usr/bin/python3": PROGRAM}, **settings)
    layout = Layout.of(folder_with({"main.py": "pass"}), ["./main.py:/app/main.py"], base)
    fitted(layout, **container)
    assert layout.links == {}


@pytest.mark.parametrize(
    ("script", "settings"), [("cd /app; python3 -X dev main.py", {}), ("python3 main.py", {"WorkingDir": "/app"})]
)
def test_a_script_replaces_the_bases_in_the_working_folder(folder_with, script, settings):
    base = debian({"usr/bin/python3": PROGRAM}, **settings)
    layout = Layout.of(folder_with({"main.py": "pass"}), ["./main.py"], base)
    fitted(layout, command=["sh", "-c", script])
    assert layout.links == {"/app/main.py": "/usr/local/bin/main.py"}


@pytest.mark.parametrize("plugin", ["plugin", "renamed"])
@pytest.mark.parametrize("sidecar", [["sh", "-c", "exec monitor"], ["monitor"]])
@pytest.mark.parametrize("mounts", [{}, REGISTERS])
def test_the_plugin_stands_for_no_second_program(folder_with, plugin, sidecar, mounts):
    layout = on_busybox(folder_with({"bin/plugin": PROGRAM}), ["bin/plugin"])
    fitted(layout, command=["sh", "-c", f"exec {plugin}"], **REGISTERS)
    fitted(layout, command=["sh", "-c", f"exec /opt/{plugin} --init"])
    with pytest.raises(UsageError, match=r"runs monitor,.*Add it"):
        fitted(layout, command=sidecar, **mounts)


def test_only_the_plugins_script_gets_the_build_under_another_name(folder_with):
    with pytest.raises(UsageError, match=r"runs monitor,.*Add it"):
        fitted(on_busybox(folder_with({"bin/plugin": PROGRAM}), ["bin/plugin"]), command=["sh", "-c", "exec monitor"])


def test_probes_hooks_and_copies_find_their_programs(folder_with, tmp_path):
    names = ["bin/plugin", "bin/probe", "bin/stop", "bin/cni"]
    layout = on_busybox(folder_with({name: name for name in names}), names)
    hooks = {"preStop": {"exec": {"command": ["sh", "-c", "/opt/stop; absent"]}}}
    script = "cp -a /opt/cni /etc/env /host/bin/; plugin"

    fitted(layout, command=["sh", "-c", script], livenessProbe={"exec": {"command": ["/probe"]}}, lifecycle=hooks)
    image = written(layout, tmp_path)

    assert sorted(layout.links) == ["/opt/cni", "/opt/stop", "/probe"]
    assert [image.content_of(path) for path in sorted(layout.links)] == [b"bin/cni", b"bin/stop", b"bin/probe"]
    assert image.resolved("/opt/cni") == "/opt/cni"
    with pytest.raises(UsageError, match=r"runs /health,.*Add it"):
        fitted(layout, command=["plugin"], livenessProbe={"exec": {"command": ["/health"]}})
