"""For each build of a real driver: the checks that it fails, with words that the failure must have.

docs/measurements.md traces each failure to the driver's source. Every other check must pass, or not apply.
"""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Build:
    # The program's name in the folder.
    program: str
    # In examples/profiles.
    profile: str
    fails: dict[str, str]
    # Races in the driver, which a run need not hit.
    may_fail: dict[str, str] = field(default_factory=dict)
    # By check, the fault of the Go helper or the kubelet that it must find, or in `may_meet` can find.
    meets: dict[str, str] = field(default_factory=dict)
    may_meet: dict[str, str] = field(default_factory=dict)
    # More arguments, which turn features on, and a word for them.
    flags: tuple[str, ...] = ()
    variant: str = ""
    # A program in the folder that runs beside it, and its arguments.
    companion: tuple[str, ...] = ()
    # By the path that the profile has, what it names in the folder: programs, a chart, demos.
    files: dict[str, str] = field(default_factory=dict)
    # Whether the profile keeps its `configs`.
    has_configs: bool = False
    # The version to run on, if the default cannot take its slices.
    kubernetes: str | None = None

    @property
    def programs(self) -> list[str]:
        return [self.program, *self.companion[:1], *self.files.values()]

    @property
    def name(self) -> str:
        return "+".join(filter(None, [self.program, self.variant]))


STAYS_PENDING = "stays Pending in the API"
OVERLAP = {"RPC-015": "was not refused"}
LOST_SPECS = {"REC-004": "unresolvable CDI devices", "REC-005": "a CDI id does not resolve"}
LATE_NRI = {"REC-010": "before the driver had connected to NRI"}
CDI_DRAFTS = {"FILE-004": "/run/cdi/spec."}
OVERBOOKS = {"CAP-003": "more was not refused"}
MISSES_SUBREQUEST = {"CFG-003": 'for the requests ["device"] it is ignored'}
NO_EFFECT_ON_SUBREQUEST = {"CFG-003": 'for the requests ["device"] does not reach'}

LOST_SLICE = {"ORD-003": "helper-loses-updated-slice"}
LOST_METADATA = {"FILE-001": "helper-drops-metadata-error"}

CPU = "dra-driver-cpu"
EVERY_CPU_BUILD = {"LIFE-015": STAYS_PENDING, "REC-011": "still holds"}
FORGETS = {"ORD-001": "given-twice:prepare+restart"}
EMPTY_SHARED_POOL = {"CPU-002": "to keep off the claimed cores"}
IGNORES_SIGTERM = {"REC-013": "killed by signal 15"}
KEEPS_CORES = {"LIFE-018": "a running pod without a claim to have the cores"}
NOT_PREPARED = "is not prepared by this driver"

EXAMPLE = ("dra-example-driver-v0.4.0", "dra-example-driver")
EXAMPLE_FAILS = (
    OVERLAP
    | LOST_SPECS
    | {"LIFE-015": STAYS_PENDING, "REC-006": "nil pointer dereference", "FILE-004": "tmp-checkpoint-"}
)

DRANET = ("dranet-v1.4.0", "dranet")
DRANET_FAILS = (
    OVERLAP
    | {"LIFE-008": "no link in the container", "API-003": "Refused patch resourceclaims/status"}
    | {"INV-011": "the ResourceSlices lack dratest", "ADMIN-002": "its owner is refused"}
    | {"STAT-006": "still has Ready=True", "HW-004": "no link in the container", "HW-006": "While it hung for"}
)

INTEL = "./intel-resource-drivers-for-kubernetes"

NVIDIA = "./dra-driver-nvidia-gpu"
IN_NVIDIA_CHECKOUT = (
    "deployments/helm/dra-driver-nvidia-gpu",
    "hack/kubelet-plugin-prestart.sh",
    "templates",
    "demo/specs/extended-resources/gpu-full.yaml",
    *(f"demo/specs/quickstart/v1/gpu-test{number}.yaml" for number in (1, 2, 3)),
)

BUILDS = [
    Build(
        "dra-driver-cpu-v0.1.0",
        CPU,
        EVERY_CPU_BUILD
        | EMPTY_SHARED_POOL
        | IGNORES_SIGTERM
        | {"RPC-001": "changed the CDI edits", "RPC-022": "not enough cpus", "FILE-001": "not enough cpus"},
        LATE_NRI,
        LOST_SLICE,
    ),
    Build(
        "dra-driver-cpu-v0.2.0",
        CPU,
        EVERY_CPU_BUILD
        | EMPTY_SHARED_POOL
        | FORGETS
        | CDI_DRAFTS
        | IGNORES_SIGTERM
        | {"CPU-003": "went to a second claim", "ORD-002": "After prepare-a, restart-container:"},
        LATE_NRI,
        LOST_SLICE,
    ),
    Build(
        "dra-driver-cpu-de98098",
        CPU,
        EVERY_CPU_BUILD | EMPTY_SHARED_POOL | FORGETS | CDI_DRAFTS | KEEPS_CORES | {"TAP-004": NOT_PREPARED},
        LATE_NRI | {"REC-004": NOT_PREPARED},
        LOST_METADATA,
    ),
    Build(
        "dra-driver-cpu-pr297",
        CPU,
        EVERY_CPU_BUILD | FORGETS | CDI_DRAFTS | KEEPS_CORES | {"TAP-004": NOT_PREPARED},
        LATE_NRI | {"REC-004": NOT_PREPARED},
        LOST_METADATA,
    ),
    Build(*EXAMPLE, EXAMPLE_FAILS, meets=LOST_SLICE),
    Build(*EXAMPLE, EXAMPLE_FAILS | NO_EFFECT_ON_SUBREQUEST, meets=LOST_SLICE, variant="configs", has_configs=True),
    Build(
        *EXAMPLE,
        EXAMPLE_FAILS | {"PART-003": "was not refused"},
        meets=LOST_SLICE | {"FILE-003": "helper-runs-abandoned-call"},
        flags=("--gpu-partitions=2", "--gpu-device-status", "--pod-uid=$(POD_UID)"),
        variant="partitions",
        kubernetes="1.37",
    ),
    Build(
        *EXAMPLE,
        EXAMPLE_FAILS | OVERBOOKS | {"STAT-001": "must be an allocated device"},
        flags=("--gpu-allow-multiple-allocations", "--gpu-device-status"),
        variant="shares",
        meets=LOST_SLICE,
    ),
    Build(
        *EXAMPLE,
        EXAMPLE_FAILS | OVERBOOKS,
        flags=("--device-profile=cpu", "--driver-name=gpu.example.com"),
        variant="cpu",
        meets=LOST_SLICE,
    ),
    Build(
        *EXAMPLE,
        EXAMPLE_FAILS,
        flags=("--binding-conditions",),
        variant="binding",
        meets=LOST_SLICE,
        companion=("dra-example-controller-v0.4.0", "--enable-plugin=BindingConditions"),
    ),
    Build(*DRANET, DRANET_FAILS | MISSES_SUBREQUEST, LATE_NRI),
    Build(
        *DRANET,
        DRANET_FAILS
        | NO_EFFECT_ON_SUBREQUEST
        | {"CFG-004": "dratest0 mtu=1", "CFG-005": "does not override"}
        | {"LIFE-019": "dratest0 mtu was"},
        LATE_NRI,
        variant="configs",
        has_configs=True,
    ),
    Build(
        "dra-driver-google-tpu-f5a9d8c",
        "dra-driver-google-tpu",
        OVERLAP
        | LOST_SPECS
        | CDI_DRAFTS
        | {"INV-010": "the order of the devices", "INV-014": "both have the uuid"}
        | dict.fromkeys(("FILE-001", "FILE-002"), "still names a claim"),
        meets={"LIFE-003": "kubelet-repeats-resource-id"},
    ),
    Build(
        "intel-gpu-1da939f",
        "intel-gpu",
        dict.fromkeys(("REC-006", "FILE-001", "FILE-002"), "exited with 1 before it registered")
        | {"DEV-002": "stops sending reports", "ORD-005": "already allocated to another claim"},
        {"INV-010": "the order of the devices"},
        LOST_SLICE | LOST_METADATA | {"RPC-022": "helper-drops-metadata-error"},
        files={"./device-faker": "intel-device-faker-1da939f"},
    ),
    Build(
        "intel-gpu-1da939f",
        "intel-gpu-chart",
        dict.fromkeys(("REC-006", "FILE-001", "FILE-002"), "before it registered")
        | {"DEV-002": "stops sending reports", "ORD-005": "already allocated to another claim"}
        | dict.fromkeys(("REC-004", "HW-001"), "Gone: device node /dev/vfio")
        | {"HW-006": "While it hung for", "LIFE-019": "driver_override", "DEV-006": "timeAdded has changed"},
        {"INV-010": "the order of the devices", "HW-002": "attribute health"},
        LOST_SLICE | LOST_METADATA | {"RPC-022": "helper-drops-metadata-error"},
        dict.fromkeys(("INV-009", "REC-003", "API-004"), "helper-loses-updated-slice"),
        variant="chart",
        files={
            f"{INTEL}/charts/intel-gpu-resource-driver": "intel-gpu-chart-1da939f",
            f"{INTEL}/bin/kubelet-gpu-plugin": "intel-gpu-1da939f",
            f"{INTEL}/bin/device-faker": "intel-device-faker-1da939f",
        },
    ),
    Build(
        "nvidia-gpu-95932046",
        "nvidia-gpu",
        CDI_DRAFTS
        | NO_EFFECT_ON_SUBREQUEST
        | {"INV-010": "the order of the devices", "ORD-005": "already allocated to different claim"}
        | {"REC-005": "a CDI id does not resolve", "REC-006": "before it registered"}
        | {"FILE-001": "still names a claim", "FILE-002": "hooks.inspect", "HW-006": "While it hung for"}
        | {"HW-002": "Killed after the helper program nvidia-smi", "RBAC-002": "of another node"}
        | {"RBAC-004": "init-container", "FILE-003": "stalled at openat of pu.lock"}
        | {"ADMIN-001": "onNode", "CFG-007": "nil pointer dereference"},
        may_meet=dict.fromkeys(("INV-009", "REC-003", "API-004", "ORD-003"), "helper-loses-updated-slice"),
        files={
            **{f"{NVIDIA}/{path}": f"nvidia-source-95932046/{path}" for path in IN_NVIDIA_CHECKOUT},
            f"{NVIDIA}/gpu-kubelet-plugin": "nvidia-gpu-95932046",
            f"{NVIDIA}/compute-domain-kubelet-plugin": "nvidia-compute-domain-95932046",
            f"{NVIDIA}/compute-domain-controller": "nvidia-compute-domain-controller-95932046",
            "./nvidia-cdi-hook": "nvidia-cdi-hook-v1.19.1",
            "./libnvidia-ml.so": "nvidia-mock-nvml-3b2b865d",
        },
    ),
]
