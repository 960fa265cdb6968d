"""A user who is not root runs the native backend with real sudo."""

import subprocess
import sys
from pathlib import Path

from support.root import SUDO

from dra_conformance.cluster.native.backend import NativeBackend
from dra_conformance.options.table import ClusterOptions
from dra_conformance.paths import cache_dir
from tools.checkout import CHECKOUT


def accounts():
    return Path("/etc/passwd").read_text(), Path("/etc/sudoers").exists() and Path("/etc/sudoers").stat().st_mtime


def test_run_up_down_and_sweep(short_tmp):
    NativeBackend(ClusterOptions("native"), "test").fetch()
    before = accounts()
    scenario = [sys.executable, "-B", Path(__file__).parent / "scenarios/as_a_user.py", short_tmp, cache_dir()]
    private = ["unshare", "--mount", "--propagation=private", "env", f"PYTHONPATH={CHECKOUT / 'tests'}"]

    done = subprocess.run([*SUDO, *private, *scenario], capture_output=True, text=True, timeout=600)

    assert done.returncode == 0, done.stdout + done.stderr
    assert accounts() == before
