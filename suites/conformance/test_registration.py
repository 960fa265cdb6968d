"""How the driver presents itself to the kubelet."""

from dra_conformance import Needs, Subject, check, sources

ASKS_DRIVER = Needs(touches_driver=True)


@check(
    "REG-001",
    "The driver registers as a DRAPlugin under its name, with a service that the kubelet knows",
    source=sources.KUBELET_PLUGIN_MANAGER,
    hint="Serve GetInfo on a socket in plugins_registry: type DRAPlugin, the driver's name, and v1.DRAPlugin.",
    needs=ASKS_DRIVER,
    takes=2,
)
def test_registers(subject: Subject) -> None:
    registration = subject.registration

    assert registration.type == "DRAPlugin", f"The plugin's type is {registration.type!r}"
    assert registration.dra_versions, f"No DRA service is among {registration.supported_versions}"
    answer = subject.wire.unprepare()
    assert answer.code not in ("UNAVAILABLE", "UNIMPLEMENTED"), f"{registration.endpoint} does not serve it: {answer}"


@check(
    "REG-002",
    "It serves both v1 and v1beta1",
    level="should",
    source=sources.KEP_4381,
    hint="List and serve v1.DRAPlugin and v1beta1.DRAPlugin. The second is for kubelets before 1.34.",
    needs=ASKS_DRIVER,
    after=("REG-001",),
    takes=1,
)
def test_both_versions(subject: Subject) -> None:
    listed = subject.registration.dra_versions

    assert sorted(listed) == ["v1", "v1beta1"], f"It lists only {listed}"
    for version in listed:
        assert subject.wire.unprepare(version=version).code != "UNIMPLEMENTED", (
            f"It lists {version}, and does not serve it"
        )


@check(
    "REG-003",
    "Its name is in lower case and under a domain",
    level="should",
    source=sources.API_TYPES,
    hint="Name the driver like gpu.example.com, under a domain that you own.",
    takes=1,
)
def test_name(subject: Subject) -> None:
    assert subject.name == subject.name.lower(), f"{subject.name} has upper-case letters"
    assert "." in subject.name, f"{subject.name} has no domain"
