"""The kubelet's own record of prepared claims is damaged or lost."""

from dra_conformance import FakeDriver, KnownGap, Needs, Node, Workloads, check, expected

CHECKPOINT = "https://github.com/kubernetes/kubernetes/blob/v1.34.3/pkg/kubelet/cm/dra/claiminfo.go"
STOPS = Needs(restarts_kubelet=True, stops_kubelet=True)


@check(
    "CLEAN-010",
    "A kubelet with a damaged DRA checkpoint exits and names it, and nothing is unprepared",
    source=CHECKPOINT,
    needs=STOPS,
    takes=12,
)
def test_damaged_checkpoint(node: Node, driver: FakeDriver, workloads: Workloads) -> None:
    claim = driver.claim()
    pod = workloads.running_pod(claim=claim)
    node.stop_kubelet()
    driver.may_keep_claims = True
    node.damage_checkpoint()

    last_line = node.try_to_start_kubelet()

    assert last_line is not None, "The kubelet came up."
    assert "dra_manager_state" in last_line, expected("the kubelet's last line to name dra_manager_state", last_line)
    prepared = driver.prepared_claims()
    assert prepared == [claim.name], expected(f"{claim} to be prepared, and no other", prepared)
    calls = driver.unprepare_calls(pod)
    assert calls == [], expected(f"no NodeUnprepareResources for {pod}", calls)


@check(
    "CLEAN-011",
    "A pod that ran through the loss of the DRA checkpoint is unprepared when it is deleted",
    source=CHECKPOINT,
    needs=STOPS,
    wants="unprepare-needs-checkpoint",
    takes=12,
)
def test_lost_checkpoint(node: Node, driver: FakeDriver, workloads: Workloads, gap: KnownGap) -> None:
    claim = driver.claim()
    pod = workloads.running_pod(claim=claim)
    node.stop_kubelet()
    driver.may_keep_claims = True
    # It is the only way to get a kubelet with a damaged checkpoint to start.
    node.remove_checkpoint()
    node.start_kubelet()
    # Once it runs, the driver has registered again.
    pod.stays_running(until=workloads.pod(claim=driver.claim()).start())

    pod.delete()

    pod.wait_until_gone()
    claim.wait_until_released()
    with gap:
        prepared = driver.prepared_claims()
        assert claim.name not in prepared, expected(f"{claim}, which is released, to be prepared no longer", prepared)
