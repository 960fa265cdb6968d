"""Two runs at once on one machine, with one state folder, do not meet."""

import textwrap

from support.cli import DRA_NATIVE, Results
from support.host import Footprint

from tools.checkout import BIN

CHECK = """
    import os
    from pathlib import Path
    from dra_conformance import Deadline, check
    from dra_conformance.kube import kinds
    from dra_conformance import wait_for

    @check("BOTH-1", "Its pod runs while the other run comes and goes")
    def test_it(cluster, driver, workloads):
        pod = workloads.running_pod(claim=driver.claim())
        container = pod.container_id()
        Path(os.environ["RUNNING"]).touch()
        wait_for("the other run", Path(os.environ["UNTIL"]).exists, deadline=Deadline.CLUSTER_START)
        assert [found["metadata"]["uid"] for found in cluster.api.all(kinds.POD)] == [pod.uid]
        assert (pod.container_id(), pod.exec("echo", "alive")) == (container, "alive\\n")
"""


def test_a_run_outlasts_another(cli, state):
    (cli.folder / "test_both.py").write_text(textwrap.dedent(CHECK))

    def start(name, until):
        signs = {"RUNNING": f"{name}-running", "UNTIL": until}
        return cli.start("test_both.py", *DRA_NATIVE, f"--dra-out={name}", program=[BIN / "pytest"], env=signs)

    # The short run looks while both have a pod. The long one looks after the short one has cleaned up.
    short, long = start("short", until="long-running"), start("long", until="short-ended")
    cli.finish(short).expect(0)
    (cli.folder / "short-ended").touch()
    cli.finish(long).expect(0)

    assert [Results(cli.folder / name).outcomes for name in ("short", "long")] == [{"BOTH-1": "passed"}] * 2
    assert Footprint(state).remains() == []
