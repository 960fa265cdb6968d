"""`make benchmark-audit`: the real command against a loopback server that pages made-up objects.

A node has 50 pods and 16 devices. One pod in four has a claim and one in a hundred is stuck, so that the audit reads
all events and takes its second look, which is its most costly path.
"""

import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from multiprocessing.connection import Connection
from pathlib import Path

from tools import synthetic as made
from tools.synthetic import Json

PODS_PER_NODE = 50


def fields_of(value: object) -> Json:
    """As in managedFields, which make up much of a real pod."""
    if isinstance(value, list):
        return {f'k:{{"name":"{number}"}}': fields_of(item) for number, item in enumerate(value)}
    return {f"f:{key}": fields_of(item) for key, item in value.items()} if isinstance(value, dict) else {}


def fleshed_out(pod: Json) -> Json:
    when = made.stamp(made.LONG_AGO)
    pod["metadata"]["labels"] = {f"app.kubernetes.io/{key}": "trainer" for key in ("name", "instance", "component")}
    pod["spec"]["containers"][0] |= {
        "image": f"example.com/trainer@sha256:{'0' * 64}",
        "env": [{"name": f"SETTING_{number}", "value": "a value of ordinary length"} for number in range(25)],
        "volumeMounts": [{"name": f"data-{number}", "mountPath": f"/data/{number}"} for number in range(5)],
    }
    pod["spec"]["volumes"] = [{"name": f"data-{number}", "configMap": {"name": "settings"}} for number in range(5)]
    conditions = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
    pod["status"]["conditions"] = [{"type": name, "status": "True", "lastTransitionTime": when} for name in conditions]
    writes = [{"manager": part, "time": when, "fieldsV1": fields_of(pod[part])} for part in ("spec", "status")]
    pod["metadata"]["managedFields"] = writes
    return pod


def cluster_of(size: int) -> Json:
    lists: Json = {name: [] for name in ("pods", "resourceclaims", "resourceslices", "nodes", "events")}
    now = time.time()
    for number in range(size):
        name, node, device = f"pod-{number}", f"node-{number // PODS_PER_NODE}", f"gpu-{number % PODS_PER_NODE // 4}"
        if number % PODS_PER_NODE == 0:
            devices = [{"name": f"gpu-{index}", "capacity": {"memory": {"value": "80Gi"}}} for index in range(16)]
            lists["nodes"].append(made.node(node))
            lists["resourceslices"].append(made.resource_slice(devices, node=node))
        claims: Json = {"claims": [name], "health": {device: "Healthy"}} if number % 4 == 0 else {}
        if claims:
            lists["resourceclaims"].append(made.claim(name, [device], users=[name], pool=node))
        lists["pods"].append(
            fleshed_out(made.pod(name, node=node, requests={"cpu": "100m", "memory": "1Gi"}, **claims))
        )
        for reason in ("Scheduled", "Pulled", "Created", "Started"):
            lists["events"].append(made.event(name, now - 3000, now - 3000, reason=reason))
        if number % 100 == 0:
            lists["events"].append(made.event(name, now - 2000, now, 25))
    return lists


def serve(size: int, folder: Path, parent: Connection) -> None:
    lists = cluster_of(size)
    with made.serving(folder, **lists) as server:
        parent.send((server.kubeconfig, len(json.dumps(lists["pods"][:100])) // min(max(size, 1), 100)))
        parent.recv()


def measure(size: int, folder: Path) -> None:
    # The objects live in another process: a child's peak memory starts at that of its parent.
    ours, theirs = multiprocessing.Pipe()
    server = multiprocessing.Process(target=serve, args=(size, folder, theirs), daemon=True)
    server.start()
    kubeconfig, pod_bytes = ours.recv()
    command = [sys.executable, "-m", "dra_conformance", "audit", f"--kubeconfig={kubeconfig}", "--json", "--settle=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as audit:
        assert audit.stdout
        report = json.load(audit.stdout)
        usage = os.wait4(audit.pid, 0)[2]
    ours.send("done")
    server.join()
    assert (report["read"]["pods"], len(report["findings"])) == (size, len(range(0, size, 100)))
    mebibytes = usage.ru_maxrss / (1 << (20 if sys.platform == "darwin" else 10))
    print(f"{size:>7}{pod_bytes:>12}{usage.ru_utime + usage.ru_stime:>9.2f}{mebibytes:>10.0f}", flush=True)


if __name__ == "__main__":
    print(f"{'pods':>7}{'bytes each':>12}{'CPU s':>9}{'peak MiB':>10}", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        for pods in map(int, sys.argv[1:] or ["0", "1000", "10000"]):
            measure(pods, Path(scratch))
