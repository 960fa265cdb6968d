"""Orders of events that nobody thought to write a check for."""

from dra_conformance import Chaos, Needs, check, sources


@check(
    "CHAOS-001",
    "Through a random sequence of disruptions, no device is held twice, no pod runs unprepared, and all is released",
    source=sources.KEP_4381,
    hint="Replay the shortened steps, and read the driver's output in the evidence.",
    needs=Needs(touches_driver=True, restarts_kubelet=True),
    after=("LIFE-006",),
    takes=60,
)
def test_random_sequence(dra_chaos: Chaos) -> None:
    dra_chaos.play()
