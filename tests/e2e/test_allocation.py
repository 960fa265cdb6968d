"""The search finds reported bugs that it is not told of, and its manifests reproduce them on another cluster."""

import json
import re
import time
from pathlib import Path

import pytest

from tools.checkout import NATIVE

ON_1_34_3 = [*NATIVE, "--kubernetes=1.34.3"]
# For each gap: a world of seed 0 by which it is met, the rule that it breaks, and what its shrunk manifest must have.
REPORTED = {
    "all-errs-on-incomplete-pool": (100, "no-error", ["allocationMode: All", "is currently being updated"]),
    "capacity-overflows": (750, "share", ["9223372036854775807", "step"]),
    "refused-device-keeps-counters": (300, "fits", ["consumesCounters"]),
    "shares-consume-no-counters": (400, "counters", ["consumesCounters", "allowMultipleAllocations"]),
    "second-choice-is-not-all": (500, "all", ["firstAvailable", "allocationMode: All"]),
}
ON_EVERY_NODE = """
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: everywhere, namespace: kube-system}
spec:
  selector: {matchLabels: {app: everywhere}}
  template:
    metadata: {labels: {app: everywhere}}
    spec:
      tolerations: [{operator: Exists}]
      containers: [{name: main, image: absent, imagePullPolicy: Never}]
"""


@pytest.mark.parametrize("gap", REPORTED)
def test_a_gap_that_is_not_excused_is_found_and_shrunk(cli, gap):
    worlds, rule, words = REPORTED[gap]

    cli.run("allocation", f"--expect-closed={gap}", f"--worlds={worlds}", *ON_1_34_3).expect(1)

    found = [file.read_text() for file in cli.out.glob(f"evidence/ALLOC-001/world-[1-9]*-{rule}.yaml")]
    assert any(all(word in text for word in words) and text.count("\nkind: ") <= 10 for text in found), found


def test_a_daemonset_on_the_worlds_nodes_is_an_error_and_no_finding(cli):
    said = cli("cluster", "up", *ON_1_34_3).expect(0).stdout
    kubeconfig, kubectl = re.search(r"KUBECONFIG=(\S+)\n +(\S+) get nodes", said).groups()
    (cli.folder / "daemonset.yaml").write_text(ON_EVERY_NODE)
    cli("apply", "-f=daemonset.yaml", "--cache-dir=.", program=[kubectl], env={"KUBECONFIG": kubeconfig}).expect(0)

    finished = cli.run("allocation", "--cluster=dev", "--worlds=1")

    assert cli.results().outcomes == {"ALLOC-001": "error"}
    assert "kube-system/everywhere-" in finished.stdout


def test_kubectl_apply_reproduces_a_manifest(cli):
    cli.run("allocation", "--worlds=1", *ON_1_34_3).expect(0)
    assert [path.name for path in cli.folder.iterdir()] == ["out"]
    manifest = cli.out / "evidence/ALLOC-001/refused-device-keeps-counters.yaml"
    said = cli("cluster", "up", *ON_1_34_3).expect(0).stdout
    kubeconfig, program = re.search(r"KUBECONFIG=(\S+)\n +(\S+) get nodes", said).groups()

    def kubectl(*words):
        return cli(*words, "--cache-dir=.", program=[Path(program)], env={"KUBECONFIG": kubeconfig}).expect(0).stdout

    kubectl("apply", "-f", manifest)

    kubectl("-n=allocation", "wait", "pod/pod-0", "--for=condition=PodScheduled=false")
    time.sleep(2)
    (condition,) = json.loads(kubectl("-n=allocation", "get", "pod/pod-0", "-o=json"))["status"]["conditions"]
    assert "cannot allocate all claims" in condition["message"]
    # Without the tainted device, the other is allocated: nothing else in the manifest keeps the pod off.
    without_it = '[{"op": "remove", "path": "/spec/devices/0"}]'
    kubectl("patch", "resourceslice/slice-0", "--type=json", f"--patch={without_it}")
    kubectl("-n=allocation", "wait", "pod/pod-0", "--for=condition=PodScheduled")
