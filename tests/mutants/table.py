"""For each check: the defect, and words from the check's own assertion that the failure must have."""

from dataclasses import dataclass, field

from dra_conformance.under_test.profile.builtin import fake_driver_fields

NAME = "mutant.dra-conformance.test"


@dataclass(frozen=True)
class Mutant:
    check: str
    defect: str | None
    says: str
    name: str = NAME
    # Changes to the fake driver's profile.
    changes: dict = field(default_factory=dict)

    @property
    def label(self):
        return self.defect or f"named {self.name}"

    def profile(self):
        return fake_driver_fields(self.name, [f"--defect={self.defect}"] if self.defect else []) | self.changes


MUTANTS = [
    Mutant("REG-001", "wrong-plugin-type", "The plugin's type is"),
    Mutant("REG-002", "only-v1beta1", "It lists only"),
    Mutant("REG-003", None, "has upper-case letters", name="Mutant.dra-conformance.test"),
    Mutant("INV-001", "no-devices", "to publish devices"),
    Mutant("INV-002", "device-listed-twice", "lists dev-0 2 times"),
    Mutant("INV-003", "wrong-slice-count", "resourceSliceCount says [2]"),
    Mutant("INV-004", "stale-generation", "has slices of generations [0, 1]"),
    Mutant("INV-005", "overlong-attribute", "The API server refused"),
    Mutant("INV-006", "arbitrary-pool-name", "pool default is local to"),
    Mutant("INV-007", "private-attribute-name", "pcieRoot is used without"),
    Mutant("INV-008", "loses-devices", "for the devices"),
    Mutant("INV-009", "publishes-once", "to be published again"),
    Mutant("LIFE-001", "always-tainted", "the scheduler to allocate"),
    Mutant("LIFE-002", "never-prepares", "no firmware"),
    Mutant("LIFE-003", "failing-hook", "cannot load the library"),
    Mutant("LIFE-004", "device-node-vanishes", "lacks: device node /dev/fake-", changes={"probe": None}),
    Mutant("LIFE-004", "no-device-nodes", "lacks: the probe's success"),
    Mutant("LIFE-005", "never-unprepares", "to be gone"),
    Mutant("LIFE-006", "never-frees-devices", "already prepared for another claim"),
    Mutant("LIFE-007", "frees-only-one-device", "already prepared for another claim"),
    Mutant("LIFE-008", "first-container-only", "lacks: device node"),
    Mutant("LIFE-009", "ignores-init-containers", "Container init of"),
    Mutant("LIFE-010", "first-container-only", "lacks: device node"),
    Mutant("LIFE-011", "refuses-valid-config", "unknown configuration"),
    Mutant("LIFE-012", "leaks-to-every-pod", "A pod without the claim shows the device"),
    Mutant("LIFE-013", "leaks-to-siblings", "A container without the claim shows the device"),
    Mutant("RPC-001", "not-idempotent", "A repeated prepare failed"),
    Mutant("RPC-002", "unprepare-needs-record", "A repeated unprepare failed"),
    Mutant("RPC-003", "unprepare-needs-record", "never prepared failed"),
    Mutant("RPC-004", "unprepare-fetches-claim", "Unpreparing a deleted claim failed"),
    Mutant("RPC-005", "answers-first-claim-only", "and got entries"),
    Mutant("RPC-006", "crashes-on-empty-call", "The driver was killed by signal 9"),
    Mutant("RPC-007", "swallows-missing-claim", "Preparing an unknown claim succeeded"),
    Mutant("RPC-008", "ignores-uid", "Preparing a replaced claim succeeded"),
    Mutant("RPC-009", "no-pool-name", "devices that were not allocated"),
    Mutant("RPC-010", "dangling-cdi-id", "CDI ids do not resolve"),
    Mutant("RPC-011", "reuses-cdi-names", "Both claims got the same CDI ids"),
    Mutant("RPC-012", "trips-on-foreign-devices", "also holds another driver's devices failed"),
    Mutant("RPC-013", "overwrites-claim-status", "entry in status.devices is gone"),
    Mutant("RPC-014", "crashes-on-concurrent-calls", "The driver was killed by signal 9"),
    Mutant("RPC-015", "no-overlap-check", "was prepared for a second claim too"),
    Mutant("RPC-016", "leaves-cdi-file", "CDI files to be removed"),
    Mutant("RPC-017", "too-slow", "did not answer within 45 s"),
    Mutant("RPC-018", "finishes-cancelled-call-late", "The device is still held"),
    Mutant("RPC-019", "unprepares-every-claim", "took away the other's CDI devices"),
    Mutant("RPC-020", "accepts-any-config", "The invalid configuration"),
    Mutant("RPC-021", "accepts-any-config", "draConformanceStrayField"),
    Mutant("RPC-022", "leaks-on-failure", "inspect to print"),
    Mutant("RPC-023", "random-config-wins", "The same claim got different edits"),
    Mutant("REC-001", "unprepares-only-its-own", "to be gone"),
    Mutant("REC-002", "stale-lock", "another instance holds the lock"),
    Mutant("REC-003", "publishes-once", "to publish devices"),
    Mutant("REC-004", "trusts-checkpoint", "unresolvable CDI devices"),
    Mutant("REC-005", "trusts-checkpoint", "CDI ids that no longer resolve"),
    Mutant("REC-006", "crashes-on-bad-checkpoint", "The driver was killed by signal 9"),
    Mutant("REC-007", "unprepares-only-its-own", "to be gone"),
    Mutant("REC-008", "one-way-checkpoint", "to be gone"),
    Mutant("REC-009", "unprepares-by-device", "CDI"),
    Mutant("REC-010", "late-nri", "before it had connected to NRI"),
    Mutant("TAP-001", "not-idempotent", "already prepared"),
    Mutant("TAP-002", "unprepare-needs-record", "to be gone"),
    Mutant("TAP-003", "stale-lock", "another instance holds the lock"),
    Mutant("TAP-004", "cleans-up-at-start", "unresolvable CDI devices"),
    Mutant("DEV-001", "partial-health", "leaves out published devices"),
    Mutant("DEV-002", "health-not-refreshed", "1 of 2 health reports"),
    Mutant("DEV-003", "health-not-advertised", "and does not list it"),
    Mutant("DEV-004", "never-heals", "the mark to clear"),
    Mutant("CPU-001", "double-books-cores", "run on the same cores"),
    Mutant("CPU-002", "no-shared-pool", "to keep off the cores"),
    Mutant("CPU-003", "pins-only-once", "runs on other cores"),
]
