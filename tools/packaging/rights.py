"""Launches with more rights than they need, for mutants, and sound ones that come close to them, for shapes."""

from tools.driver_run import Json
from tools.packaging import NAMESPACE, ON_OWN_NODE, OWN_NODE, Packaged, call, has_devices_of, rule

_DRA = "resource.k8s.io"
_OWN = f"/api/v1/namespaces/{NAMESPACE}"
_SPEC = "(object == null ? oldObject : object).spec"
_WRITES_STATUS = (
    rule("update patch", "resourceclaims/status", _DRA),
    rule("associated-node:update associated-node:patch", "resourceclaims/driver", _DRA),
)
_READS_OWN_SECRET = call("GET", f"{_OWN}/secrets/licence")


def faulty(driver: str) -> dict[str, Json]:
    def plain() -> Packaged:
        return Packaged(driver)

    def writing_status() -> Packaged:
        return Packaged(driver, "--claim-status").may(*_WRITES_STATUS)

    launches = {
        "unused-resource": plain().may_by_aggregation(rule("get list watch", "pods")),
        "writes-what-it-reads": Packaged(driver, "--owned-slices").may(rule("get patch", "nodes")),
        "wildcard": plain().may(rule("*", "resourceslices", _DRA)),
        "all-secrets": plain().may(rule("get", "secrets")).with_container("licence", _READS_OWN_SECRET, is_init=True),
        "existing-role": plain().bound_to("view"),
        "no-policy": plain().without_policy(),
        "policy-of-old-version": plain().policy_matches(apiVersions=["v1beta1"]),
        "policy-forgets-delete": plain().policy_matches(operations=["CREATE", "UPDATE"]),
        "policy-goes-by-pool": plain().policy_asks(f"{_SPEC}.pool.name in {OWN_NODE}"),
        "policy-only-for-own-local-slices": plain().policy_asks(
            f'{_SPEC}.driver != "{driver}" || !has({_SPEC}.nodeName) || {_SPEC}.nodeName in {OWN_NODE}'
        ),
        "any-nodes-claims": writing_status().with_claim_policy(has_devices_of(driver)),
        "any-drivers-claims": writing_status().with_claim_policy(ON_OWN_NODE),
        "token-in-sidecar": plain().with_container("logs"),
        "token-in-init-container": plain()
        .with_container("tune", "open(SERVICE_ACCOUNT / 'token').read()", is_init=True)
        .with_token_only_in("plugin", "tune"),
    }
    return {name: packaged.launch() for name, packaged in launches.items()}


def sound(driver: str) -> Json:
    """It holds much that it does not use in a run, and its containers use their tokens once, early or late."""
    settings = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}}
    return (
        Packaged(driver, "--claim-status")
        .may(*_WRITES_STATUS, rule("get watch patch", "resourceslices", _DRA), rule("get", "nodes"))
        .may(rule("list watch", "resourceclaims", _DRA), rule("create patch", "events"))
        .may(rule("use", "securitycontextconstraints", "security.openshift.io"), rule("get", "gadgets", "example.com"))
        .may(rule("get", "resourceclaimparameters", _DRA), rule("update", "nodes/finalizers"))
        .may_in_namespace(
            rule("get create update", "leases", "coordination.k8s.io"),
            rule("get", "secrets", "", "licence"),
            rule("get list create patch delete", "configmaps"),
        )
        .bound_to("system:auth-delegator")
        .with_claim_policy(ON_OWN_NODE, has_devices_of(driver))
        .with_container("settings", call("PATCH", f"{_OWN}/configmaps/settings?fieldManager=x", settings), is_init=True)
        .with_container("licence", "time.sleep(8)", _READS_OWN_SECRET)
        .with_container("logs")
        .with_token_only_in("plugin", "settings", "licence")
        .with_container("elsewhere")
        .with_token_for("vault", "elsewhere")
        .with_container("legacy", _READS_OWN_SECRET)
        .with_token_of_secret("legacy")
        .launch()
    )
