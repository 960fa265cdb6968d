"""The fake driver's flags for each shape, and what discovery must say of it."""

from dataclasses import dataclass, field

from fake_driver.shape import HARDWARE_STEPS
from tools import go_program
from tools.checkout import CHECKOUT
from tools.configured import configured_in
from tools.driver_run import DEMOS, DRIVER_OF_DEMOS, DriverRun, Json, fake_controller, fake_profile
from tools.packaging import rights


@dataclass(frozen=True)
class Shape:
    name: str
    flags: tuple[str, ...]
    # Words in the report's `discovery`, which show that the shape was met and not overlooked.
    discovered: str
    # The version to run on, if the default lacks the feature.
    kubernetes: str | None = None
    # For a driver so slow that the whole suite would take hours: those that its slowness bears on.
    checks: tuple[str, ...] = ()
    # Fields beyond those of the smallest profile.
    changes: Json = field(default_factory=dict)
    # Checks that must pass, and not only be skipped for what the driver does not offer.
    passes: tuple[str, ...] = ()
    # The flags of a second driver that the install has.
    second_driver: tuple[str, ...] | None = None
    # With this, the profile has the demos, and at least so many of them must be judged.
    demos: int = 0
    # The flags of a controller that runs beside it.
    controller: tuple[str, ...] | None = None
    # The arguments of a companion in Go, which is built with -race.
    in_go: tuple[str, ...] | None = None

    def profile(self) -> Json:
        profile = fake_profile(DRIVER_OF_DEMOS, self.flags) | self.changes
        if self.demos:
            profile["demos"] = [str(DEMOS)]
        if self.controller is not None:
            profile["launch"]["companions"] = [fake_controller(DRIVER_OF_DEMOS, self.controller)]
        if self.second_driver is not None:
            second = fake_profile("second.dra-conformance.test", self.second_driver)
            profile["launch"]["companions"] = [second["launch"]]
            profile["otherDeviceClasses"] = [{"name": second["deviceClass"], "driver": second["driver"]}]
        return profile if self.in_go is None else go_program.beside(profile, self.in_go)

    def arguments(self) -> list[str]:
        return ["--strict", *([f"--kubernetes={self.kubernetes}"] if self.kubernetes else [])]

    def problems(self, run: DriverRun) -> list[str]:
        """A sound driver passes under --strict, with no check blocked or unverifiable."""
        if not run.checks:
            return [f"no report: {run.output[-600:]}"]
        problems = [
            f"{name} {check['skipKind'] or check['outcome']}: {(check['reason'] or '')[:600]}"
            for name, check in run.checks.items()
            if check["outcome"] != "passed" and check["skipKind"] not in ("not-offered", "not-in-version")
        ]
        skipped = (name for name in self.passes if run.checks.get(name, {}).get("outcome") == "skipped")
        problems += [f"{name} was skipped: {run.checks[name]['reason']}" for name in skipped]
        if self.discovered not in (found := str(run.report["environment"]["discovery"])):
            problems.append(f"discovery does not say {self.discovered!r}: {found}")
        if self.demos and "DEMO-001" in run.checks:
            judged = run.tested("demos")
            if len(judged) < self.demos or any("cannot-run" in name for name in judged):
                problems.append(f"the demos that were judged are {sorted(judged)}: {run.checks['DEMO-001']['notes']}")
        return problems or [f"exit code {run.code}"] * bool(run.code)


def with_configs(place: str, *flags: str, skips: tuple[str, ...] = ()) -> Shape:
    own_flags, changes = configured_in(place)
    passes = tuple(name for name in OF_CONFIGS if name not in skips)
    name = "-".join(["configs", place, *(flag.lstrip("-").rpartition("=")[2] for flag in flags)])
    return Shape(name, (*own_flags, *flags), "'delivery'", checks=OF_CONFIGS, changes=changes, passes=passes)


def with_controller(name: str, *flags: str) -> Shape:
    return Shape(name, ("--bound-by-controller",), "binding", checks=CONTROLLER, passes=CONTROLLER, controller=flags)


CONTROLLER = ("CTRL-001",)
IN_DEPLOYMENT = {
    **dict.fromkeys(("driver", "deviceClass"), "packaged.dra-conformance.test"),
    "launch": {"manifests": [f"{CHECKOUT}/examples/fake-driver/{name}.yaml" for name in ("manifests", "controller")]},
}
OF_CONFIGS = ("LIFE-011", "RPC-023", *(f"CFG-00{number}" for number in range(1, 8)))
OPTIONS = ("--pci", "--metadata", "--owned-slices", "--tainted-spare", "--partial-health", "--rolling-update")
MEET_A_START = ("REG-001", "INV-001", "LIFE-004", "REC-001", "REC-011", "TAP-004", "ORD-005")
MEET_A_PREPARE = ("LIFE-004", "RPC-001", "RPC-017", "RPC-018", "TAP-001", "TAP-003")
MEET_A_RELEASE = ("INV-005", "LIFE-006", "LIFE-017", "STAT-005", "STAT-006")
OF_HARDWARE = ("LIFE-019", *(f"HW-00{number}" for number in range(1, 7)))
OF_RIGHTS = tuple(f"RBAC-00{number}" for number in range(1, 5))
SPARE_RIGHTS = {"launch": rights.sound(DRIVER_OF_DEMOS)}
SHAPES = [
    Shape("one-device", ("--devices=1",), "'fit': '1'"),
    Shape("many-devices", ("--devices=1100",), "8 or more"),
    Shape("alike-devices", ("--devices=70", "--alike"), "70 devices"),
    Shape("two-kinds", ("--virtual-functions=3",), "(type=vf): 3 devices"),
    Shape("two-drivers", (), "second.dra-conformance.test: 2 devices", second_driver=("--shares=2",)),
    Shape("shares", ("--shares=3",), "a share of a device (slots: 1)"),
    Shape("cpu-shares", ("--shares=1", "--pin-cores", "--nri"), "a share of a device (cpu: 1)"),
    Shape("partitions", ("--partitions", "--identifiers"), "partition"),
    Shape("all-or-nothing", ("--all-or-nothing",), "allocationMode: All"),
    Shape("nri-only", ("--nri-only", "--no-sharing"), "'delivery': 'NRI'"),
    Shape("no-configuration", ("--no-config", "--no-health", "--cdi-version=1.0.0"), "'delivery': 'CDI'"),
    with_configs("file", "--config-merge=keys", "--metadata", "--claim-status"),
    with_configs("hardware", "--config-merge=refuse", skips=("RPC-023", "CFG-005")),
    with_configs("nri"),
    with_configs("env", "--shares=3"),
    Shape("claim-status", ("--claim-status",), "status"),
    Shape("status-by-update", ("--claim-status", "--status-by-update", "--identifiers"), "status"),
    Shape("late-status", ("--claim-status", "--late-status"), "status", checks=MEET_A_RELEASE),
    Shape("binding-conditions", ("--binding-delay=2",), "binding"),
    with_controller("controller"),
    with_controller(
        "elected-controller",
        *("--leader-election", "--exit-on-error", "--no-finalizer", "--publish", "--label-node=$(NODE_NAME)"),
    ),
    Shape("deployed-controller", (), "'delivery': 'CDI'", checks=CONTROLLER, changes=IN_DEPLOYMENT, passes=CONTROLLER),
    Shape("options", OPTIONS, "device-metadata"),
    Shape("plain-claims", ("--plain-claims",), "'delivery': 'CDI'"),
    Shape("race-detector", (), "'delivery'", checks=("RACE-001", "REC-013"), passes=("RACE-001",), in_go=()),
    Shape("all-nodes", ("--all-nodes",), "multi-node-pools"),
    Shape("node-allocatable", ("--shares=1", "--pin-cores", "--nri", "--node-allocatable"), "node-allocatable", "1.37"),
    Shape("no-plugin", ("--no-plugin",), "skips-node-operations", "1.37"),
    Shape("demos", ("--metadata",), "device-metadata", checks=("DEMO-001",), demos=6),
    Shape("demos-by-nri", ("--nri-only",), "'delivery': 'NRI'", checks=("DEMO-001",), demos=6),
    # The scheduler of 1.34 leaves a pod pending once the first shareable device is full.
    Shape("demos-of-shares", ("--shares=3", "--binding-delay=1"), "binding", checks=("DEMO-001",), demos=5),
    Shape("hardware", (f"--hardware={','.join(HARDWARE_STEPS)}",), "'delivery': 'CDI'", passes=OF_HARDWARE),
    Shape("spare-rights", (), "status", checks=(*OF_RIGHTS, "INV-005"), changes=SPARE_RIGHTS, passes=OF_RIGHTS),
    Shape("slow-start", ("--start-delay=40",), "'delivery': 'CDI'", checks=MEET_A_START),
    Shape("slow-to-be-ready", ("--ready-delay=3",), "'delivery': 'CDI'", checks=(*MEET_A_START, "REC-002", "REC-014")),
    Shape("slow-prepare", ("--prepare-delay=25",), "'delivery': 'CDI'", checks=MEET_A_PREPARE),
]
