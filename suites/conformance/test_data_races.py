"""For a driver that was built with Go's race detector."""

from collections.abc import Callable

from dra_conformance import Cause, Needs, Subject, check, sources


@check(
    "RACE-001",
    "A driver that was built with -race reports no data race, in this check or any other",
    level="should",
    source=sources.CALLS_DO_NOT_RACE,
    hint="Guard both accesses with one lock, or give each goroutine a copy. Do not change what you have handed to a "
    "library, or got from an informer. If both accesses are in a library, update it or tell its authors.",
    needs=Needs(touches_driver=True),
    takes=1,
    provokes=Cause.DATA_RACE,
)
def test_no_data_race(subject: Subject, dra_note: Callable[[str], None]) -> None:
    programs = subject.go_programs.with_race_detector()
    subject.offers(programs, "the driver was not built with -race")
    dra_note(f"Built with -race: {', '.join(programs)}.")
    if not subject.go_programs.plugin_has_race_detector():
        dra_note("The kubelet plugin was not built with -race, so its races cannot show.")
    claims = subject.held_claims(4)

    # Reports are looked for after every check, and each fails this one. Other checks judge the replies.
    subject.wire.prepare_at_once(claims * 2)
    subject.wire.prepare_while_unpreparing(claims[0], claims[-1])
    subject.wire.unprepare_at_once(claims * 2)
