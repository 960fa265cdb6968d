"""What shows only with time."""

from dra_conformance import Needs, Soak, check, shown, sources


@check(
    "SOAK-001",
    "Descriptors, threads, memory, files and checkpoint do not grow with the claims that come and go",
    level="should",
    source=sources.UNPREPARE_UNDOES_PREPARE,
    hint="In unprepare, release all that prepare opened, started or recorded for the claim.",
    needs=Needs(touches_driver=True),
    after=("LIFE-006", "RPC-016"),
    takes=45,
)
def test_cycles(dra_soak: Soak) -> None:
    leaks = dra_soak.leaks()

    assert not leaks, "The driver grows with each claim.\n" + "\n".join(leaks)


@check(
    "SOAK-002",
    "An idle driver does not keep rewriting its ResourceSlices",
    level="should",
    source=sources.SLICES_SURVIVE_RESTARTS,
    hint="Write a slice only when its devices have changed. List them in a fixed order, and with no timestamp.",
    after=("INV-001",),
    takes=38,
)
def test_idle(dra_soak: Soak) -> None:
    moments = dra_soak.rewrites_while_idle()

    assert not moments, f"With no claim, the driver rewrote its ResourceSlices after {shown(moments)} s"
