"""How the driver presents itself to the kubelet."""

from dra_conformance import Cause, DiscoveryStep, DriverFeature, Needs, Subject, check, shown, sources

ASKS_DRIVER = Needs(touches_driver=True)


@check(
    "REG-001",
    "The kubelet registers the driver as a DRAPlugin under its name",
    source=sources.DRA_SERVICE_IS_LISTED,
    hint="Serve GetInfo and NotifyRegistrationStatus on a socket in plugins_registry: type DRAPlugin, the driver's "
    "name, and v1.DRAPlugin.",
    needs=ASKS_DRIVER,
    takes=2,
    provokes=Cause.EXITED,
    step=DiscoveryStep.REGISTER,
    quick=True,
)
def test_registers(subject: Subject) -> None:
    subject.installation.assert_registered()


@check(
    "REG-002",
    "The driver serves both v1.DRAPlugin and v1beta1.DRAPlugin",
    level="should",
    source=sources.BOTH_VERSIONS_ARE_SERVED,
    hint="List and serve v1.DRAPlugin and v1beta1.DRAPlugin. The second is for kubelets before 1.34.",
    needs=ASKS_DRIVER,
    after=("REG-001",),
    takes=1,
    quick=True,
)
def test_both_versions(subject: Subject) -> None:
    listed = subject.registration.dra_versions

    assert sorted(listed) == ["v1", "v1beta1"], f"It lists only {shown(listed)}"
    for version in listed:
        claim = subject.claims.unknown()
        answer = subject.wire.unprepare(claim, version=version)
        assert not answer.code or answer.refuses(claim), f"It lists {version}, and does not serve it.\n{answer}"


@check(
    "REG-003",
    "The driver's name is in lower case and under a domain",
    level="should",
    source=sources.NAME_IS_A_LOWER_CASE_DOMAIN,
    hint="Name the driver like gpu.example.com, under a domain that you own.",
    takes=1,
    needs_plugin=False,
    quick=True,
)
def test_name(subject: Subject) -> None:
    assert subject.name == subject.name.lower(), f"{subject.name} has upper-case letters"
    assert "." in subject.name, f"{subject.name} has no domain"


@check(
    "REG-004",
    "The driver's pod becomes Ready",
    level="should",
    source=sources.READY_PODS_ROLL_OUT,
    hint="Have the readiness and startup probes pass once the driver serves. A DaemonSet's rolling update stops at a "
    "pod that is not Ready.",
    requires=(DriverFeature.RUNS_IN_POD,),
    after=("REG-001",),
    takes=2,
)
def test_pod_is_ready(subject: Subject) -> None:
    subject.require(subject.installation.pod(), "the driver's process is in no pod of the node")

    subject.installation.wait_until_pod_is_ready()
