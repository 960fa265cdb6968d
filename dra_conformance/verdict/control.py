"""What the control makes of a check's ending. A worker asks too, to know whether its cluster can serve again."""

from msgspec.structs import replace

from dra_conformance.failures import Cause, may_be_for_no_answer
from dra_conformance.verdict.observation import Ending, Error, Symptom

_ENDED = Cause.EXITED | Cause.NOT_STARTED


def explained(ending: Ending) -> Ending:
    """A cluster that broke explains any ending, and a driver that died explains any other."""
    control, bare = ending.control, Ending(evidence=ending.evidence, step=ending.step)
    if control.breakage:
        return replace(bare, error=Error(control.breakage))
    if control.death and not ending.symptoms:
        death = Symptom(seen=f"{control.death}\nThe check had seen: {_seen(ending)}", cause=Cause.EXITED)
        ending = replace(bare, symptoms=(death,), of_driver=True)
    elif ending.symptoms:
        ending = replace(ending, symptoms=tuple(_with_cause(symptom, ending) for symptom in ending.symptoms))
    if control.excuse and ending.symptoms:
        return replace(bare, error=Error(f"{control.excuse}\nThe check had seen: {_seen(ending)}"))
    return ending


def went_wrong(ending: Ending) -> bool:
    """Also by a fault of the helper or the kubelet, after which the driver may be in any state."""
    found = explained(ending)
    return bool(found.symptoms or found.error)


def has_failed(ending: Ending) -> bool:
    return any(symptom.upstream is None for symptom in explained(ending).symptoms)


def blocks_others(ending: Ending) -> bool:
    """Whether the checks that rest on this one can no longer be judged."""
    return any(symptom.blocks and symptom.upstream is None for symptom in explained(ending).symptoms)


def _with_cause(symptom: Symptom, ending: Ending) -> Symptom:
    """A death, or a call that got no answer, explains whichever assertion then failed. A sweep looks for itself."""
    control = ending.control
    if symptom.done or (symptom.cause and symptom.cause in _ENDED):
        return symptom
    if control.death:
        seen = f"{symptom.seen}\n{control.death}"
        return Symptom(seen=seen, cause=Cause.EXITED, in_set_up=symptom.in_set_up, gates=symptom.gates)
    if control.unanswered and may_be_for_no_answer(symptom.cause):
        return replace(symptom, cause=control.unanswered, hint=None)
    return symptom


def _seen(ending: Ending) -> str:
    others = [ending.error.text if ending.error else None, ending.skip.reason if ending.skip else ending.behind_gap]
    return "\n".join(filter(None, [*(symptom.seen for symptom in ending.symptoms), *others]))
