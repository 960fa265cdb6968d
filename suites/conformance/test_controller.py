"""The driver's controller runs behind the API proxy, and is killed or cut off at each request in turn."""

from dra_conformance import ConformanceFeature, DriverFeature, Needs, Sweeps, check, sources


@check(
    "CTRL-001",
    "Whenever its controller is killed or cut off, a pod gets and keeps its device, and nothing is doubled or left",
    source=sources.CONTROLLER_DOUBLES_NOTHING,
    hint="Work from the objects as they are, not from events or memory, and retry each error from a queue. Give what "
    "you create a name that follows from the claim, and keep a finalizer or an owner reference until it is gone.",
    needs=Needs(touches_driver=True),
    requires=(DriverFeature.MAY_HAVE_CONTROLLER,),
    feature=ConformanceFeature.CONTROLLER,
    after=("LIFE-006",),
    takes=200,
)
def test_controller(dra_sweep: Sweeps) -> None:
    dra_sweep.controller()
