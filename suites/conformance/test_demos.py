"""The manifests that the vendor ships for its users to try."""

from dra_conformance import Cause, ConformanceFeature, Demos, DriverFeature, Needs, check, sources


@check(
    "DEMO-001",
    "The pods of each demo get their devices, keep them through a restart of the driver, and leave nothing behind",
    source=sources.CLAIM_REACHES_CONTAINER,
    hint="Plain claims work, so look at what this demo adds: a count, a second claim or request, a configuration, "
    "a class. If it needs a feature that this launch of the driver has off, leave it out of `demos`.",
    needs=Needs(touches_driver=True),
    requires=(DriverFeature.DEMOS,),
    feature=ConformanceFeature.DEMOS,
    after=("LIFE-006", "RPC-001", "REC-001"),
    takes=30,
    provokes=Cause.PREPARE_FAILED | Cause.NOT_DELIVERED | Cause.RUNTIME_FAILED,
)
def test_demos(dra_demos: Demos) -> None:
    dra_demos.play()
