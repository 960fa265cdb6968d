"""What the unit tests expect of each kubeconfig is what the real kubectl does with it."""

import os
import subprocess

import pytest
from support.kubeconfigs import CASES, REFUSED, lab_in

from dra_conformance.cluster.toolchain import kubernetes


@pytest.mark.parametrize("case", CASES)
def test_kubectl(case, tmp_path):
    write, expected = CASES[case]
    with lab_in(tmp_path) as lab:
        done = subprocess.run(
            # Unlike `get --raw`, this keeps the path of the server's URL.
            [kubernetes.choose(None).binaries()["kubectl"], "api-versions"],
            env={"KUBECONFIG": write(lab), "HOME": str(tmp_path), "PATH": os.defpath},
            cwd="/",
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=60,
        )

    assert (lab.server.seen[0] if lab.server.seen else done.returncode and REFUSED) == expected, done.stderr
