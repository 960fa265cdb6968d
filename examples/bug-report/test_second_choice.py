from pathlib import Path

from dra_conformance import Gap, KnownGap, Needs, Node, Workloads, check

BUG = Gap("A second choice gets one device, and not all", "https://github.com/kubernetes/enhancements/issues/4816")


@check("MINE-001", "A second choice gets every device", needs=Needs(cluster_wide=True), wants=BUG)
def test_second_choice(workloads: Workloads, node: Node, gap: KnownGap) -> None:
    applied = workloads.apply(Path(__file__).with_name("report.yaml"), replace={"kind-worker": node.name})
    devices = applied.claim().wait_until_allocated()
    with gap:
        assert len(devices) == 3
