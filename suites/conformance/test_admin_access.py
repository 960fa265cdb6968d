"""A pod with admin access watches over a device that another pod owns."""

from dra_conformance import Cause, ConformanceFeature, Feature, Needs, Pod, Subject, check, set_up, sources

# A driver that gets it wrong may take a device from under a pod.
ADMIN_ACCESS = Needs(features=(Feature.ADMIN_ACCESS,), touches_driver=True)
DELIVERS = ("LIFE-006", "LIFE-010")


def assert_owner_outlasts(subject: Subject, admin: Pod, owner: Pod) -> None:
    subject.assert_has_device(owner)
    subject.release(admin)
    subject.assert_has_device(owner)
    # What a driver has undone on the node shows only in a new container.
    owner.restart_container()
    subject.assert_has_device(owner)


@check(
    "ADMIN-001",
    "A claim with admin access to a device in use is prepared and unprepared, and the pod keeps it as configured",
    source=sources.ADMIN_ACCESS_SPARES_OWNER,
    hint="Do not set a device up, nor tear it down, for a result that has adminAccess. Or refuse such a claim.",
    needs=ADMIN_ACCESS,
    feature=ConformanceFeature.ADMIN_ACCESS,
    after=DELIVERS,
    takes=12,
    provokes=Cause.UNDELIVERED | Cause.PREPARE_FAILED | Cause.RUNTIME_FAILED,
)
def test_admin_after_owner(subject: Subject) -> None:
    # A setting that the admin's claim resets shows only if the owner's is not the default.
    configs = subject.configuration.with_expectations[:1]
    owner = subject.running_pod(subject.claims.new(configs=configs))
    with set_up():
        for config in configs:
            subject.configuration.assert_as_expected(config, owner)

    admin = subject.pod(subject.claims.with_admin_access(subject.claims.of(owner)))

    if not (refusal := subject.pods.refusal_of(admin)):
        subject.delivery.assert_has_admin_access(admin)
    assert_owner_outlasts(subject, admin, owner)
    for config in configs:
        subject.configuration.assert_as_expected(config, owner)
    subject.accepts("admin access to a device in use", refusal)


@check(
    "ADMIN-002",
    "A device under admin access still serves an ordinary claim",
    source=sources.ADMIN_ACCESS_IGNORES_CLAIMS,
    hint="The scheduler takes such a device for free. Leave results that have adminAccess out of your own records of "
    "what is held, or refuse them.",
    needs=ADMIN_ACCESS,
    feature=ConformanceFeature.ADMIN_ACCESS,
    after=DELIVERS,
    takes=12,
    provokes=Cause.PREPARE_FAILED,
)
def test_owner_after_admin(subject: Subject) -> None:
    held = subject.held_claim()
    admin, claim = subject.pod(subject.claims.with_admin_access(held)), subject.claims.successor(held)
    subject.claims.delete(held)
    subject.accepts("admin access", subject.pods.refusal_of(admin))
    subject.delivery.assert_has_admin_access(admin)

    owner = subject.pod(claim)

    refusal = subject.pods.refusal_of(owner)
    assert not refusal, f"While a pod has admin access to {held.devices_in_words}, its owner is refused: {refusal}"
    assert_owner_outlasts(subject, admin, owner)
