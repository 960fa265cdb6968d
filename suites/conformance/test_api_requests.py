"""A proxy between the driver and the API server disturbs each request in turn."""

from dra_conformance import ConformanceFeature, DriverFeature, Needs, Sweeps, check, sources

PROXIES = Needs(touches_driver=True)


@check(
    "API-001",
    "When any API request at the driver's start is refused, delayed or loses its reply, its slices are published",
    source=sources.DEVICES_ARE_PUBLISHED,
    hint="Retry, or exit so that the driver is started again. Before a create is repeated, look whether it worked.",
    needs=PROXIES,
    requires=(DriverFeature.NODE_LOCAL_SLICES,),
    after=("LIFE-006", "REC-002"),
    takes=50,
)
def test_requests_at_start(dra_sweep: Sweeps) -> None:
    dra_sweep.requests_at_start()


@check(
    "API-002",
    "When any API request of a call is refused, delayed or loses its reply, a success is real and a retry works",
    source=sources.FAILURE_IS_REPORTED,
    hint="Return the request's error, and roll back what was done before it. A claim that cannot be read is not gone.",
    needs=PROXIES,
    after=("LIFE-006", "RPC-001", "RPC-016"),
    takes=25,
    each_kind=True,
)
def test_requests_in_calls(dra_sweep: Sweeps) -> None:
    dra_sweep.requests_in_calls()


@check(
    "API-003",
    "When a write of the claim's status fails, the status still reaches what a clean run has",
    level="should",
    source=sources.STATUS_WRITE_IS_RETRIED,
    hint="Retry the write from a queue, or fail the call and write the status on its repeat too.",
    needs=PROXIES,
    requires=(DriverFeature.CLAIM_STATUS,),
    feature=ConformanceFeature.DEVICE_STATUS,
    after=("LIFE-006",),
    takes=35,
)
def test_claim_status(dra_sweep: Sweeps) -> None:
    dra_sweep.claim_status()


@check(
    "API-004",
    "After its watches are cut, or the API server was away, the driver serves claims and restores its ResourceSlices",
    source=sources.WIPED_SLICES_RETURN,
    hint="Use an informer, or list again and watch again whenever a watch ends.",
    needs=PROXIES,
    requires=(DriverFeature.NODE_LOCAL_SLICES,),
    after=("INV-009", "LIFE-006", "RPC-016"),
    takes=90,
    parts=2,
)
def test_outages(dra_sweep: Sweeps) -> None:
    dra_sweep.outages()
