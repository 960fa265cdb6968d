"""What somebody who takes over one of the driver's containers could do with its token."""

from dra_conformance import Confinement, ConformanceFeature, DriverFeature, Needs, RightsInUse, check, sources

IN_PODS = (DriverFeature.RUNS_IN_POD,)
# What the driver has done for other checks, or does only at its first start, must not decide the outcome.
FROM_FIRST_START = Needs(touches_driver=True, new_cluster=True)
STEPS_WORK = ("LIFE-004", "LIFE-006", "REC-001", "INV-009")


@check(
    "RBAC-001",
    "The driver holds no wildcard, and no right beyond the needs of its start, its claims and its restarts",
    level="should",
    source=sources.RIGHTS_ARE_MINIMAL,
    hint="Name each resource and verb that the driver uses, and nothing else. Give a right that only an option needs "
    "together with that option, and rights to Secrets by a Role.",
    needs=FROM_FIRST_START,
    requires=IN_PODS,
    feature=ConformanceFeature.LEAST_PRIVILEGE,
    after=STEPS_WORK,
    takes=40,
)
def test_rights_are_needed(dra_rights: RightsInUse) -> None:
    dra_rights.exercise_driver()

    dra_rights.assert_none_beyond_need()


@check(
    "RBAC-002",
    "The kubelet plugin of one node cannot create, update or delete another node's ResourceSlices",
    level="should",
    source=sources.SLICES_ARE_KEPT_TO_THEIR_NODE,
    hint="Ship a ValidatingAdmissionPolicy, with a binding that denies, which compares spec.nodeName with the token's "
    "node name. It must match v1, all three operations and the account that the plugin's pod really has.",
    requires=IN_PODS,
    feature=ConformanceFeature.LEAST_PRIVILEGE,
    after=("INV-001",),
    takes=4,
)
def test_slices_of_other_nodes(dra_confinement: Confinement) -> None:
    dra_confinement.assert_kept_to_own_slices()


@check(
    "RBAC-003",
    "The kubelet plugin cannot write the status of another node's claim, or of another driver's",
    level="should",
    source=sources.CLAIM_STATUS_IS_CONFINED,
    hint="Drop the right to resourceclaims/status if the driver does not use it. From 1.36, give only the "
    "associated-node verbs on resourceclaims/driver, for the driver's own name. Before, only a "
    "ValidatingAdmissionPolicy can confine it.",
    requires=IN_PODS,
    feature=ConformanceFeature.LEAST_PRIVILEGE,
    after=("LIFE-001",),
    takes=2,
)
def test_status_of_unrelated_claims(dra_confinement: Confinement) -> None:
    dra_confinement.assert_kept_to_own_claims()


@check(
    "RBAC-004",
    "A service account token is mounted only into those of the driver's containers that use it",
    level="should",
    source=sources.TOKEN_STAYS_OUT_OF_SIDECARS,
    hint="Set automountServiceAccountToken: false on the pod, and mount a projected token into each container that "
    "calls the API server.",
    needs=FROM_FIRST_START,
    requires=IN_PODS,
    feature=ConformanceFeature.LEAST_PRIVILEGE,
    after=STEPS_WORK,
    takes=40,
)
def test_tokens_are_used(dra_rights: RightsInUse) -> None:
    dra_rights.exercise_driver()

    dra_rights.assert_each_token_is_used()
