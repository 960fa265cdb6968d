"""What all checks saw makes the list of unused rights, and changes no outcome."""

import msgspec

from dra_conformance.catalogue import checks
from dra_conformance.failures import Cause
from dra_conformance.verdict.observation import Ending, Observation, Symptom
from dra_conformance.verdict.rights import Account, AllowedRequest, Right
from dra_conformance.verdict.settle import results_of

PLUGIN = Account("acme", "plugin")
RIGHTS = tuple(Right(PLUGIN, verb, "", "nodes") for verb in ("get", "patch", "delete"))
EXCESS = Symptom(done=str(PLUGIN), seen="Too much.", cause=Cause.UNUSED_WRITE, target="plugin/nodes", blocks=False)


def saw(check_id, verb, **more):
    observation = Observation(
        check=checks.select([check_id])[0], requests=(AllowedRequest(PLUGIN, verb, "", "nodes"),), **more
    )
    return msgspec.convert(msgspec.to_builtins(observation), Observation)


def settled(*others):
    own = saw("RBAC-001", "get", rights=RIGHTS, ending=Ending(symptoms=(EXCESS,), of_driver=True))
    return next(one for one in results_of([own, *others], checks.catalogue(), {}) if one.id == "RBAC-001")


def test_other_checks_shorten_the_list_and_leave_the_findings():
    alone, with_others = settled(), settled(saw("LIFE-004", "patch"))

    assert alone.notes == ["ServiceAccount acme/plugin never used in this run: delete, patch nodes."]
    assert with_others.notes == [
        "ServiceAccount acme/plugin never used in this run: delete nodes.",
        "ServiceAccount acme/plugin used only in other checks: patch nodes.",
    ]
    assert alone.findings == with_others.findings
    assert [finding.id for finding in alone.findings] == ["unused-write:plugin/nodes"]
    assert alone.reason.startswith("ServiceAccount acme/plugin:\n  Too much.")


def test_the_previous_versions_requests_do_not_count():
    assert settled(saw("REC-007", "patch")).notes == settled().notes
