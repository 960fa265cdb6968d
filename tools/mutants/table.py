"""For each check: the defect, and words from the check's own assertion that the failure must have."""

from dataclasses import dataclass, field, replace

from dra_conformance.driver.profile.builtin import fake_driver_fields
from fake_driver import defects
from tools import go_program
from tools.checkout import CHECKOUT
from tools.configured import configured_in
from tools.driver_run import DEMOS, DRIVER_OF_DEMOS, Json, fake_controller, fake_profile
from tools.packaging import rights

NAME = "mutant.dra-conformance.test"
PROFILES = ("smallest", "full")


@dataclass(frozen=True)
class Mutant:
    check: str
    defect: str | None
    says: str
    # The profile field without which the check does not apply, or cannot see the defect.
    needs: str | None = None
    # The driver's shape.
    flags: tuple[str, ...] = ()
    name: str = NAME
    # Changes to the full profile.
    changes: Json = field(default_factory=dict)
    # In place of the program, for a fault of its packaging.
    launch: Json | None = None
    # The version to run on, if the default lacks the feature.
    kubernetes: str | None = None
    # Of the failure, if it is not the check's own: a SHOULD within a MUST.
    level: str | None = None
    # The fault of the kubelet that the check must name, in place of failing.
    meets: str | None = None
    # A name for the fault of `launch`.
    packaging: str = "chart"
    # The flags of a controller, if the defect is that one's.
    controller: tuple[str, ...] | None = None
    # The case to play, in a sweep that would take minutes to get there.
    case: str | None = None
    # The arguments of a companion in Go, which is built with -race.
    in_go: tuple[str, ...] | None = None

    @property
    def label(self) -> str:
        if self.in_go:
            return " ".join(["Go companion", *self.in_go])
        return " ".join([self.defect or (self.packaging if self.launch else f"named {self.name}"), *self.flags])

    @property
    def least_profile(self) -> str:
        return "full" if self.needs else "smallest"

    def profile(self, which: str) -> Json:
        if self.controller is not None:
            profile = fake_profile(self.name, self.flags)
            profile["launch"]["companions"] = [
                fake_controller(self.name, [*self.controller, f"--defect={self.defect}"])
            ]
            return profile
        flags = [*self.flags, *([f"--defect={self.defect}"] if self.defect else [])]
        if self.in_go:
            return go_program.beside(fake_profile(self.name, flags), self.in_go)
        if which == "smallest" or self.launch:
            return fake_profile(self.name, flags) | ({"launch": self.launch} if self.launch else {})
        shape = str([self.flags, self.defect and defects.named(self.defect).needs])
        pins = "pin_cores" in shape or not any(word in shape for word in ("shares", "partitions", "--devices"))
        return fake_driver_fields(self.name, flags, pins=pins) | self.changes


def of_controller(
    defect: str, case: str, says: str, *flags: str, level: str | None = None, binds: bool = False
) -> Mutant:
    shape = ("--bound-by-controller",) * binds
    return Mutant("CTRL-001", defect, says, flags=shape, level=level, controller=flags, case=case)


def of_demo(defect: str, demo: str, says: str, **changes: object) -> Mutant:
    demos = [str(DEMOS / demo)]
    return Mutant("DEMO-001", defect, says, "demos", ("--devices=2",), DRIVER_OF_DEMOS, {"demos": demos, **changes})


def of_rights(check: str, fault: str, says: str) -> Mutant:
    return Mutant(check, None, says, launch=rights.faulty(NAME)[fault], packaging=fault)


def of_configs(check: str, defect: str, says: str, place: str, **configs: object) -> Mutant:
    """Only the effect of a valid configuration gives it away, and that shows in this place alone."""
    flags, changes = configured_in(place)
    changes["configs"] |= configs
    return Mutant(check, defect, says, needs="configs.valid", flags=flags, changes=changes | {"previous": None})


NRI_ONLY = {"delivery": "nri", "previous": None}
THREE, TWELVE = ("--devices=3",), ("--devices=12",)
PASSTHROUGH = {"otherDeviceClasses": [{"name": "passthrough", "driver": NAME}]}
CRASH = "killed by signal 9"
NO_ANSWER = "no answer"
LACKS = "does not have what was allocated"
NEWEST = "1.37"
NEVER_READY = {
    "helm": {
        "chart": str(CHECKOUT / "examples/fake-driver/chart"),
        "values": {"image": "$(FAKE_DRIVER_IMAGE)", "driverName": NAME, "readinessProbe": {"tcpSocket": {"port": 9}}},
    }
}
MUTANTS = [
    Mutant("REG-001", "wrong-plugin-type", "GetInfo gives the type"),
    Mutant("REG-001", "slow-get-info", "the kubelet to register"),
    Mutant("REG-002", "only-v1beta1", "It lists only"),
    Mutant("REG-003", None, "has upper-case letters", name="Mutant.dra-conformance.test"),
    Mutant("REG-004", None, "the driver's pod to be Ready", launch=NEVER_READY),
    Mutant("INV-001", "no-devices", "to publish devices"),
    Mutant("INV-002", "device-listed-twice", "lists dev-0 2 times"),
    Mutant("INV-003", "wrong-slice-count", "resourceSliceCount says [2]"),
    Mutant("INV-004", "stale-generation", "has slices of generations [0, 1]"),
    Mutant("INV-005", "overlong-attribute", "The API server refused"),
    Mutant("INV-005", "invalid-event", "create of events as invalid"),
    Mutant("INV-006", "arbitrary-pool-name", "pool default is local to"),
    Mutant("INV-007", "private-attribute-name", "pcieRoot is used without"),
    Mutant("INV-008", "loses-devices", "ResourceSlices"),
    Mutant("INV-008", "gains-devices", "ResourceSlices"),
    Mutant("INV-009", "publishes-once", "to be published again"),
    Mutant("INV-010", "shuffles-devices", "to be as before the restart"),
    Mutant("INV-011", "hides-devices-in-use", "the ResourceSlices lack dev-0"),
    Mutant("INV-012", "short-bus-id", "and not a string such as 0000:00:1f.0"),
    Mutant("INV-013", "slice-owned-by-pod", "is owned by a Pod"),
    Mutant("INV-014", "one-uuid-for-all", "both have the uuid"),
    Mutant("INV-014", "one-bus-id-for-all", "both have the resource.kubernetes.io/pciBusID"),
    Mutant("LIFE-001", "always-tainted", "the scheduler to allocate"),
    Mutant("LIFE-002", "never-prepares", "no firmware"),
    Mutant("LIFE-003", "failing-hook", "cannot load the library"),
    Mutant(
        "LIFE-003",
        "common-cdi-id-first",
        "stays Pending in the API",
        flags=("--all-or-nothing",),
        meets="kubelet-repeats-resource-id",
    ),
    Mutant("LIFE-004", "device-node-vanishes", "lacks these of its CDI edits: device node /dev/fake-"),
    Mutant("LIFE-004", "no-device-nodes", "the probe exited with 1", needs="probe"),
    Mutant("LIFE-005", "never-unprepares", "to be gone"),
    Mutant("LIFE-006", "never-frees-devices", "already prepared for another claim"),
    Mutant("LIFE-007", "frees-only-one-device", "already prepared for another claim"),
    Mutant("LIFE-007", "first-device-only", "does not have what was allocated"),
    Mutant("LIFE-007", "first-device-only", "does not have what was allocated", flags=("--all-or-nothing",)),
    Mutant("LIFE-008", "first-container-only", "lacks these of its CDI edits: device node"),
    Mutant("LIFE-008", "second-pod-lacks-device", "does not have what was allocated", changes=NRI_ONLY),
    Mutant("LIFE-009", "ignores-init-containers", "Container init of"),
    Mutant("LIFE-010", "first-container-only", "lacks these of its CDI edits: device node"),
    Mutant("LIFE-011", "refuses-valid-config", "unknown configuration", needs="configs.valid"),
    Mutant("LIFE-012", "leaks-to-every-pod", "A pod without the claim shows the device"),
    Mutant("LIFE-013", "leaks-to-siblings", "A container without the claim shows the device"),
    Mutant("LIFE-014", "same-device-for-all", "it was allocated dev-1, and got dev-0"),
    Mutant("LIFE-014", "uuids-in-other-order", "and it got that of dev-1: env var FAKE_DEVICE_UUID"),
    Mutant("LIFE-014", "indexes-in-other-order", "and it got that of dev-1: env var FAKE_DEVICE_INDEX"),
    Mutant("LIFE-015", "common-cdi-id-first", "stays Pending in the API"),
    Mutant("LIFE-017", "caches-allocation-by-uid", "it was allocated dev-1, and got dev-0"),
    Mutant("LIFE-017", "refuses-claim-once-unprepared", "the claim was unprepared already"),
    Mutant("LIFE-018", "keeps-cores-from-other-pods", "a running pod without a claim to have the cores"),
    Mutant("LIFE-018", "device-lingers", "has this of the claim that has ended"),
    Mutant("RPC-001", "not-idempotent", "A repeated prepare failed"),
    Mutant("RPC-001", "repeat-has-no-cdi-ids", "A repeated prepare gave other CDI ids"),
    Mutant("RPC-001", "repeat-has-other-edits", "A repeated prepare changed the CDI edits"),
    Mutant("RPC-002", "unprepare-needs-record", "A repeated unprepare failed"),
    Mutant("RPC-003", "unprepare-needs-record", "never prepared failed"),
    Mutant("RPC-004", "unprepare-fetches-claim", "Unpreparing a deleted claim failed"),
    Mutant("RPC-005", "answers-first-claim-only", "Asked for"),
    Mutant("RPC-006", "crashes-on-empty-call", CRASH),
    Mutant("RPC-006", "fails-empty-call", "An empty call got"),
    Mutant("RPC-006", "hangs-on-empty-call", NO_ANSWER),
    Mutant("RPC-007", "swallows-missing-claim", "An unknown claim was not refused"),
    Mutant("RPC-007", "hangs-on-missing-claim", NO_ANSWER),
    Mutant("RPC-008", "ignores-uid", "A replaced claim was not refused"),
    Mutant("RPC-009", "no-pool-name", "was allocated"),
    Mutant("RPC-009", "omits-device-from-reply", "The reply leaves out", level="should"),
    Mutant("RPC-010", "dangling-cdi-id", "CDI ids do not resolve"),
    Mutant("RPC-010", "understates-cdi-version", "what the spec uses needs 0.6.0"),
    Mutant("RPC-011", "reuses-cdi-names", "Both claims got the same CDI ids"),
    Mutant("RPC-012", "trips-on-foreign-devices", "NodePrepareResources"),
    Mutant("RPC-013", "overwrites-claim-status", "entry to stay in status.devices"),
    Mutant("RPC-014", "crashes-on-concurrent-calls", CRASH),
    Mutant("RPC-014", "unprepare-spoils-prepare", "a CDI id does not resolve"),
    Mutant("RPC-015", "no-overlap-check", "was not refused"),
    Mutant("RPC-015", "hangs-on-overlap", NO_ANSWER),
    Mutant("RPC-016", "leaves-cdi-file", "CDI specs"),
    Mutant("RPC-016", "leaves-claim-file", "files"),
    Mutant("RPC-016", "leaves-mount", "mounts"),
    Mutant("RPC-017", "too-slow", "45 s"),
    Mutant("RPC-018", "finishes-cancelled-call-late", "as it was"),
    Mutant("RPC-019", "unprepares-every-claim", "does not resolve"),
    Mutant("RPC-020", "accepts-any-config", "was not refused", needs="configs.invalid"),
    Mutant("RPC-021", "accepts-any-config", "draConformanceStrayField", needs="configs.valid"),
    Mutant("RPC-022", "leaks-on-failure", "lease-"),
    Mutant("RPC-022", "keeps-devices-after-failed-write", "already prepared for another claim"),
    Mutant("RPC-022", "hangs-on-bad-config", NO_ANSWER),
    Mutant("RPC-023", "random-config-wins", "do not all get the same", needs="configs.valid"),
    of_configs("RPC-023", "random-config-wins", "do not all get the same", "file"),
    Mutant("REC-014", "needs-quick-retry", "The kubelet of a production cluster"),
    Mutant("REC-014", "needs-many-retries", "The kubelet of a production cluster"),
    Mutant("RPC-024", "refuses-last-device", "refuses the last free device", flags=("--devices=4",)),
    Mutant("RPC-024", "refuses-last-device", "no device is free", flags=("--devices=40", "--alike")),
    Mutant("RPC-024", "counts-through-gap", "allocated dev-151, and got dev-149", flags=("--devices=200",)),
    Mutant("RPC-024", "removes-by-prefix", "a CDI id does not resolve", flags=TWELVE),
    Mutant("RPC-024", "keeps-one-later-device", "is still held", flags=TWELVE),
    Mutant("RPC-024", "claim-holds-few-devices", "One claim for", flags=TWELVE, level="should"),
    Mutant("LIFE-007", "nri-skips-later-devices", "dev-9", flags=TWELVE, changes=NRI_ONLY),
    Mutant("LIFE-002", "refuses-second-kind", "(type=vf): With a claim for one device", flags=("--devices=8",)),
    Mutant("RPC-001", "second-kind-not-idempotent", "(type=vf): A repeated prepare failed", flags=THREE),
    Mutant("RPC-016", "second-kind-leaves-cdi-file", "(type=vf): With nothing prepared", flags=THREE),
    Mutant("REC-011", "second-kind-lost-at-start", "(type=vf): Prepared claim", flags=THREE),
    Mutant("FILE-001", "second-kind-ignores-failed-write", "(type=vf): Failed", flags=("--devices=8",)),
    Mutant(
        "LIFE-006",
        "keeps-mode-of-other-class",
        "After claims of passthrough",
        "otherDeviceClasses",
        changes=PASSTHROUGH,
    ),
    Mutant("REC-001", "unprepares-only-its-own", "to be gone"),
    Mutant("REC-001", "empty-reply-after-restart", "the reply lists no device"),
    Mutant("REC-002", "stale-lock", "another instance holds the lock"),
    Mutant("REC-003", "publishes-once", "to be published again"),
    Mutant("REC-004", "trusts-checkpoint", "unresolvable CDI devices"),
    Mutant("REC-005", "trusts-checkpoint", "a CDI id does not resolve"),
    Mutant("REC-006", "crashes-on-bad-checkpoint", CRASH),
    Mutant("REC-006", "exits-on-bad-checkpoint", "exited with"),
    Mutant("REC-007", "unprepares-only-its-own", "to be gone", needs="previous"),
    Mutant("REC-008", "one-way-checkpoint", "to be gone", needs="previous"),
    Mutant("REC-009", "unprepares-by-device", "CDI"),
    Mutant("REC-010", "late-nri", "before the driver had connected to NRI", changes=NRI_ONLY),
    Mutant("REC-011", "forgets-at-restart", "and now it does not", level="should"),
    Mutant("REC-011", "forgets-at-restart", "still holds", flags=("--shares=2",)),
    Mutant("REC-011", "cleans-up-at-start", "a CDI id does not resolve"),
    Mutant("REC-012", "forgets-ended-pods", "CDI specs"),
    Mutant("REC-013", "leaves-socket", "which the kubelet goes on dialling"),
    Mutant("REC-013", "fails-on-sigterm", "it exited with 1"),
    Mutant("TAP-001", "not-idempotent", "already prepared"),
    Mutant("TAP-002", "unprepare-needs-record", "to be gone"),
    Mutant("TAP-003", "stale-lock", "another instance holds the lock"),
    Mutant("TAP-003", "stuck-after-half-a-prepare", "left half done"),
    Mutant("TAP-004", "cleans-up-at-start", "unresolvable CDI devices"),
    Mutant("REQ-001", "no-request-names", LACKS),
    Mutant("REQ-001", "first-device-for-all-requests", LACKS),
    Mutant("REQ-001", "shares-have-one-cdi-name", "both have"),
    Mutant("REQ-002", "replies-with-subrequest", "the reply lists no device"),
    Mutant("REQ-003", "skips-extended-resources", "the reply lists no device"),
    Mutant("REQ-004", "no-pool-name", "List gives"),
    Mutant("REQ-004", "omits-device-from-reply", "leaves out", flags=("--all-or-nothing",), level="should"),
    Mutant("CFG-001", "ignores-request-config", "it is ignored"),
    Mutant("CFG-001", "configures-every-request", "also changes the devices", needs="configs.valid"),
    Mutant("CFG-002", "ignores-class-config", "in the DeviceClass it is ignored"),
    Mutant("CFG-003", "config-misses-subrequest", "it is ignored"),
    of_configs("CFG-001", "configures-every-request", "also changes the devices", "hardware"),
    of_configs("CFG-001", "ignores-request-config", "does not reach the devices", "nri"),
    of_configs("CFG-002", "ignores-class-config", "file /etc/fake/dev-0 dev-0 mode=fast", "file"),
    of_configs("CFG-003", "config-misses-subrequest", "hooks.inspect dev-0 mode=fast", "hardware"),
    replace(
        of_demo("merges-into-default", "configured.yaml", "gets something else than before", configs={}),
        check="CFG-004",
    ),
    of_configs("CFG-004", "merges-into-default", "gets something else than before", "file"),
    of_configs("CFG-004", "keeps-device-settings", "gets something else than before", "nri"),
    of_configs("CFG-004", "shares-settings-file", "which is prepared after it", "file"),
    Mutant("CFG-005", "class-config-wins", "does not override the DeviceClass's", needs="configs.valid"),
    of_configs("CFG-005", "merge-skips-zeros", '"boost": false', "file"),
    of_configs("CFG-005", "merge-skips-zeros", '"retries": 0', "env", valid=[{"retries": 3}], expectations=[]),
    of_configs("CFG-006", "resets-hardware-at-start", "onNode, for dev-0, exited with", "hardware"),
    of_configs("LIFE-011", "drops-config", "inContainer exited with 1", "file"),
    Mutant("CFG-007", "crashes-on-incomplete-config", CRASH, needs="configs.valid"),
    of_configs("ADMIN-001", "admin-access-resets-settings", "onNode, for dev-0, exited with", "hardware"),
    Mutant("ADMIN-001", "admin-access-tears-down", "a CDI id does not resolve"),
    Mutant("ADMIN-002", "admin-access-is-exclusive", "its owner is refused"),
    Mutant("CAP-001", "reuses-cdi-names", "is defined more than once", flags=("--shares=3",)),
    Mutant("CAP-001", "shares-overwrite-one-spec", "took CDI edits from the first"),
    Mutant("CAP-001", "shares-have-one-cdi-name", "Two shares in one claim have the same CDI edits"),
    Mutant("CAP-001", "wrong-share-id", "other share ids"),
    Mutant("CAP-002", "ends-every-share", "a CDI id does not resolve"),
    Mutant("CAP-003", "no-overlap-check", "more was not refused", flags=("--shares=2",)),
    Mutant("PART-001", "unknown-counter", "which its pool does not have", kubernetes=NEWEST),
    Mutant("PART-002", "keeps-partitions", "overlaps dev-"),
    Mutant("PART-003", "ignores-counters", "and was not refused"),
    Mutant("PART-004", "partitions-outlive-device", "can still be allocated as sound", needs="hooks.breakDevice"),
    Mutant("STAT-001", "status-of-other-device", "must be an allocated device"),
    Mutant("STAT-001", "wrong-hardware-address", "has the hardwareAddress"),
    Mutant("STAT-002", "status-of-first-device", "has no entry"),
    Mutant("STAT-003", "binds-only-new-claims", "the binding conditions of its device"),
    Mutant("STAT-004", "retries-with-old-entries", "it is gone"),
    Mutant("STAT-004", "withdraws-with-old-entries", "and not the latest"),
    Mutant("STAT-004", "gives-up-on-conflict", "the driver's own status is not written", level="should"),
    Mutant("STAT-005", "appends-status", "Duplicate value"),
    Mutant("STAT-005", "writes-status-once", "still names"),
    Mutant("STAT-006", "keeps-status", "still has Ready=True"),
    Mutant("DEV-001", "partial-health", "leaves out 1 published devices"),
    Mutant("DEV-002", "health-not-refreshed", "stops sending reports"),
    Mutant("DEV-002", "health-updated-once", "stops sending reports"),
    Mutant("DEV-003", "health-not-advertised", "and does not list it"),
    Mutant("DEV-003", "health-not-served", "and does not serve it"),
    Mutant("DEV-003", "crashes-on-health-call", CRASH),
    Mutant("DEV-004", "never-heals", "to be reported as before it broke", needs="hooks.breakDevice"),
    Mutant("DEV-005", "refreshes-one-device", "was not repeated in time: dev-1"),
    Mutant("DEV-006", "renews-taints", "timeAdded has changed"),
    Mutant("DEV-006", "drops-taints-on-update", "have lost the taints"),
    Mutant("CPU-001", "double-books-cores", "run on the same cores"),
    Mutant("CPU-002", "no-shared-pool", "to keep off the claimed cores"),
    Mutant("CPU-002", "ignores-empty-shared-pool", "to keep off the claimed cores"),
    Mutant("CPU-003", "pins-only-once", "runs on other cores"),
    Mutant("CPU-003", "frees-cores-on-container-stop", "went to a second claim"),
    Mutant("CPU-004", "maps-half-its-cores", "is booked as 0.5", kubernetes=NEWEST),
    Mutant("META-001", "writable-metadata", "is writable"),
    Mutant("META-001", "metadata-by-claim-name", "is missing"),
    Mutant("NODE-001", "one-pool-for-all-nodes", "that both nodes publish (default)"),
    Mutant("NODE-002", "serves-only-its-publisher", "the device is not on this node"),
    Mutant("NODE-003", "skips-needed-unprepare", "CDI specs", kubernetes=NEWEST),
    Mutant("ROLL-001", "instances-share-no-lock", "and now it does not", level="should"),
    Mutant("ROLL-001", "lost-record-leaks", "CDI specs"),
    Mutant("ROLL-001", "repeat-needs-same-instance", "another instance has the claim"),
    Mutant("ROLL-001", "instance-keeps-state-in-memory", "CDI specs"),
    of_rights("RBAC-001", "unused-resource", "Finding: unused-read:fake-driver/pods"),
    of_rights("RBAC-001", "writes-what-it-reads", "Finding: unused-write:fake-driver/nodes"),
    of_rights("RBAC-001", "wildcard", "Finding: wildcard:fake-driver/resourceslices"),
    of_rights("RBAC-001", "all-secrets", "Finding: unused-read:fake-driver/secrets"),
    of_rights("RBAC-001", "existing-role", "Finding: broad-role:fake-driver/view"),
    of_rights("RBAC-002", "no-policy", "Finding: foreign-write:resourceslices/update"),
    of_rights("RBAC-002", "policy-of-old-version", "Finding: foreign-write:resourceslices/create"),
    of_rights("RBAC-002", "policy-forgets-delete", "Finding: foreign-write:resourceslices/delete"),
    of_rights("RBAC-002", "policy-goes-by-pool", "Finding: foreign-write:resourceslices/create"),
    of_rights("RBAC-002", "policy-only-for-own-local-slices", "Finding: foreign-write:resourceslices/delete"),
    of_rights("RBAC-003", "any-nodes-claims", "Finding: foreign-write:resourceclaims/status/another-node"),
    of_rights("RBAC-003", "any-drivers-claims", "Finding: foreign-write:resourceclaims/status/another-driver"),
    of_rights("RBAC-004", "token-in-sidecar", "Finding: unused-token:fake-driver/logs"),
    of_rights("RBAC-004", "token-in-init-container", "Finding: unused-token:fake-driver/tune"),
    of_demo("ignores-count", "count.yaml", "Finding: device-left-out:count.yaml"),
    of_demo("crashes-on-count", "count.yaml", "Finding: exited:count.yaml"),
    of_demo("never-unprepares-count", "count.yaml", "Finding: unprepare-failed:count.yaml"),
    of_demo("leaves-file-for-count", "count.yaml", "Finding: file-left:count.yaml"),
    of_demo("one-claim-for-each-pod", "two-claims.yaml", "Finding: prepare-failed:two-claims.yaml"),
    of_demo("delivers-first-claim-only", "two-claims.yaml", "Finding: device-left-out:two-claims.yaml", **NRI_ONLY),
    of_demo("forgets-modes-at-restart", "configured.yaml", "After a restart: A repeated prepare changed"),
    Mutant("FILE-001", "keeps-devices-after-failed-write", "already prepared for another claim"),
    Mutant("FILE-001", "keeps-devices-after-failed-write", "slots are wanted and", flags=("--shares=1000",)),
    Mutant("FILE-001", "ignores-failed-cdi-write", "a CDI id does not resolve"),
    Mutant("FILE-001", "ignores-failed-removal", "still names a claim"),
    Mutant("FILE-001", "ignores-failed-checkpoint-write", "After a restart: "),
    Mutant("FILE-001", "answers-retry-from-memory", "After a restart: The driver exited with 1 before it registered"),
    Mutant("FILE-001", "drops-metadata-error", "do not mount its device metadata"),
    Mutant("FILE-001", "retries-in-background", "in NodePrepareResources"),
    Mutant("FILE-002", "rewrites-checkpoint-in-place", "Killed at write of checkpoint.json"),
    Mutant("FILE-002", "records-after-work", "still names a claim"),
    Mutant("FILE-003", "unprepare-overtakes-prepare", "still names a claim"),
    Mutant("FILE-004", "leaves-temporary-files", "Each call that fails leaves another file"),
    Mutant("LIFE-019", "never-undoes-hardware", 'tcp_probe_interval was "600"', flags=("--hardware=sysctl",)),
    Mutant("LIFE-019", "never-undoes-hardware", "route 198.51.100.", flags=("--hardware=netlink",)),
    Mutant("ORD-001", "keeps-hardware-state-in-memory", '/enable was "0", and is "1"'),
    Mutant("HW-001", "ignores-failed-hardware-call", "lacked what each clean run has"),
    Mutant("HW-001", "ignores-failed-hardware-call", "Failed mount of", flags=("--hardware=mount",)),
    Mutant("HW-001", "ignores-failed-undoing", "Failed the helper program sh", flags=("--hardware=helper",)),
    Mutant("HW-001", "ignores-failed-undoing", "address 192.0.2.", flags=("--hardware=netlink",)),
    Mutant("HW-001", "skips-hardware-in-retry", "lacked what each clean run has"),
    Mutant("HW-002", "records-after-hardware", "Killed after write of dev-*/enable"),
    Mutant("HW-003", "unprepare-overtakes-hardware", '/enable was "0", and is "1"'),
    Mutant("HW-004", "ignores-failed-hardware-call", "Failed mknod of", flags=("--hardware=mknod",)),
    Mutant("HW-005", "retry-starts-over", "undid it, by write of dev-*/enable"),
    Mutant("HW-005", "ends-helper-with-call", "ended the program"),
    Mutant("HW-006", "one-lock-for-all-devices", "While it hung for"),
    Mutant("API-001", "gives-up-publishing", "Refused list resourceslices, request 1"),
    Mutant("API-001", "creates-slice-twice", "is listed 2 times"),
    Mutant("API-002", "succeeds-without-reading-claim", "the reply lists no device"),
    Mutant("API-003", "drops-failed-status-write", "Refused patch resourceclaims/status"),
    Mutant("API-004", "watches-once", "Cut the driver's watches"),
    Mutant("API-004", "gives-up-publishing", "Took the API server away"),
    of_controller(
        "marks-work-done-first", "pod,update-resourceclaims,1,kill-after", "Finding: pod-not-running:", binds=True
    ),
    of_controller("drops-failed-write", "pod,update-resourceclaims,1,refuse", "Finding: pod-not-running:", binds=True),
    of_controller("never-watches-again", "cut-watches", "Finding: pod-not-running:cut-watches", binds=True),
    of_controller("keeps-finalizer", "deleted-while-down", "finalizers dra-conformance.test/detach"),
    of_controller("panics-on-missed-deletion", "deleted-while-cut-off", "panic: interface conversion"),
    of_controller("publishes-twice", "start,create-resourceslices,1,lose-reply", "Finding: slices-changed:"),
    of_controller("creates-twice", "pod,create-configmaps,1,lose-reply", "configmaps: 2, and not 1", level="should"),
    of_controller("leaves-orphans", "deleted-while-down", "configmaps: 1, and not 0", level="should"),
    of_controller("detaches-at-start", "running-while-down", "configmaps: 0, and not 1", level="should"),
    of_controller("leaves-label", "no-fault", "labels of nodes: 1", "--label-node=$(NODE_NAME)", level="should"),
    of_controller(
        "ignores-failed-condition",
        "pod,patch-resourceclaims/status,1,refuse",
        "Finding: status-differs:",
        level="should",
    ),
    Mutant("ORD-001", "forgets-at-restart", "given-twice:prepare+restart", flags=("--shares=2",)),
    Mutant("ORD-001", "resets-at-unknown-claim", "After prepare-a, restart, unprepare-b:", level="should"),
    Mutant("ORD-002", "frees-cores-on-container-stop", "After prepare-a, restart-container:"),
    Mutant("ORD-003", "trusts-updated-slice", "After restart-on-old-slices, wipe:"),
    Mutant("ORD-004", "forgets-broken-at-restart", "After break, kill:", needs="hooks.breakDevice"),
    Mutant("ORD-005", "keeps-deleted-claims", "already prepared for another claim"),
    Mutant("SOAK-001", "leaks-descriptors", "its open descriptors"),
    Mutant("SOAK-001", "leaks-threads", "its threads"),
    Mutant("SOAK-001", "leaks-memory", "its bytes of memory"),
    Mutant("SOAK-001", "leaves-folders", "its files and folders"),
    Mutant("SOAK-001", "remembers-every-claim", "its bytes in its state files"),
    Mutant("RACE-001", None, "between ledger.Ledger.Book and ledger.Ledger.Booked", in_go=("--unguarded",)),
    Mutant("SOAK-002", "rewrites-slices", "rewrote its ResourceSlices"),
]
