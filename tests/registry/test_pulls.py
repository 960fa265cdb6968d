"""`make test-registry`: a chart and images from a real registry on loopback. It needs docker-registry on PATH."""

import json
import os
import shutil
import socket
import subprocess
from contextlib import closing

import pytest
from support import whole_chart
from support.kept import as_existing, attach, driver_option, kept_cluster

from dra_conformance import wait_for
from dra_conformance.cluster import agent_image
from dra_conformance.cluster.native.supervisor import accepts_connections
from dra_conformance.cluster.toolchain import clients, node_parts, releases
from dra_conformance.kube import kinds
from node_agent import protocol

# On the node's own loopback, since it has no route to the host's.
ON_NODE = "127.0.0.1:5000"


def registry_command(folder, name, address):
    storage = {"filesystem": {"rootdirectory": str(folder / f"{name}.data")}}
    config = {"version": 0.1, "log": {"level": "error"}, "storage": storage, "http": {"addr": address}}
    (folder / name).write_text(json.dumps(config))
    program = shutil.which("docker-registry")
    assert program, "docker-registry is not on PATH"
    return [program, "serve", str(folder / name)]


@pytest.fixture
def chart_reference(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        host, port = free.getsockname()
    with subprocess.Popen(registry_command(tmp_path, "host.json", f"{host}:{port}")) as registry:
        try:
            wait_for("the registry", lambda: accepts_connections(socket.AF_INET, (host, port)))
            for arguments in (["package", whole_chart.FOLDER], ["push", "--plain-http", "whole-0.1.0.tgz"]):
                target = [f"oci://{host}:{port}/charts"] * (arguments[0] == "push")
                subprocess.run([clients.helm(), *arguments, *target], cwd=tmp_path, check=True)
            yield f"oci://{host}:{port}/charts/whole"
        finally:
            registry.kill()


def test_a_chart_and_its_images_are_pulled(chart_reference, short_tmp):
    image = agent_image.name(ON_NODE)
    command = registry_command(short_tmp, "node.json", ON_NODE)
    with kept_cluster(short_tmp) as kept, closing(attach(kept)) as cluster:
        call = cluster.nodes[0].agent.call
        call(protocol.StartProgram("registry", command, {}, "/", None))
        cluster.load_image(agent_image.archive(ON_NODE))
        # Its layers go from the node too, so that they must be pulled.
        remove = "ctr images rm --sync $(ctr images ls -q | grep -v busybox)"
        script = f"ctr images push --plain-http {image} >/dev/null; {remove}"
        path = f"{node_parts.obtain([releases.CONTAINERD])[0]}:{os.defpath}"
        variables = {"CONTAINERD_NAMESPACE": "k8s.io", "PATH": path}
        pushed = call(protocol.RunCommand(["sh", "-ec", script], variables, "/", 120))
        assert pushed.code == 0, pushed.output
        launch = whole_chart.launch()
        launch["helm"] |= {"chart": chart_reference, "version": "0.1.0", "plainHttp": True}
        profile = driver_option(kept, whole_chart.NAME, launch=launch)

        kept.run("LIFE-003", profile, *as_existing(kept), f"--image-registry={ON_NODE}", "-n0").expect(0)

        assert kept.results().outcomes == {"LIFE-003": "passed"}
        assert "GET /v2/agent/blobs/" in call(protocol.ProgramOutput("registry"))
        assert cluster.api.all(kinds.DAEMON_SET, "default") == []
