"""Each ledger is sound on its own, which shows that overbooking comes from having two."""

from dra_conformance import Drivers, Feature, Needs, Workloads, check, expected

CAPACITY_KEP = "https://github.com/kubernetes/enhancements/issues/5075"
ACCOUNTING_KEP = "https://github.com/kubernetes/enhancements/issues/5517"
REQUESTS = "https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/"
CAPACITY = Needs(features=(Feature.CONSUMABLE_CAPACITY,))


@check(
    "ACCT-009",
    "Two claims cannot overbook, and capacity returns after deletion",
    source=CAPACITY_KEP,
    needs=CAPACITY,
    takes=8,
)
def test_two_claims(drivers: Drivers, workloads: Workloads) -> None:
    driver = drivers.start_consumable()
    first = workloads.running_pod(claim=driver.claim(capacity={"cpu": len(drivers.cores()) - 1}))

    second = workloads.pod(claim=driver.claim(capacity={"cpu": 2}))

    second.wait_until_unschedulable()

    first.delete()

    second.wait_until_running()
    claimed = workloads.booking("cpu").claimed
    assert claimed == 2, expected("claims to hold 2 CPUs", claimed)


@check(
    "ACCT-010",
    "Two requests cannot overbook, and capacity returns after deletion",
    source=REQUESTS,
    needs=Needs(fills_node=True),
    takes=7,
)
def test_two_requests(workloads: Workloads) -> None:
    first = workloads.running_pod(requests={"cpu": workloads.unrequested("cpu", at_least=1)})

    second = workloads.pod(requests={"cpu": 1})

    second.wait_until_unschedulable("Insufficient cpu")

    first.delete()

    second.wait_until_running()
    excess = workloads.booking("cpu").excess
    assert excess == 0, expected("the node to be overbooked by 0 CPUs", excess)


@check(
    "ACCT-011",
    "Mirroring the claim in the pod's requests prevents overbooking",
    source=ACCOUNTING_KEP,
    needs=Needs(features=(Feature.CONSUMABLE_CAPACITY,), fills_node=True),
    takes=7,
)
def test_mirrored_claim(drivers: Drivers, workloads: Workloads) -> None:
    claim = drivers.start_consumable().claim(capacity={"cpu": 1})
    everything = workloads.unrequested("cpu", at_least=1)
    mirrored = workloads.running_pod(claim=claim, requests={"cpu": 1})

    second = workloads.pod(requests={"cpu": everything})

    second.wait_until_unschedulable("Insufficient cpu")

    mirrored.delete()

    second.wait_until_running()
