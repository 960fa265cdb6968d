"""A vendor's own checks, for what only they know of their driver.

pytest --dra-driver profile.yaml --dra-out results
"""

from dra_conformance import Needs, Subject, check


@check("ACME-001", "The claim's mode reaches the container")
def test_mode(subject: Subject) -> None:
    pod = subject.pod(subject.claims.new(configs=[{"mode": "fast"}]))

    subject.assert_has_device(pod)

    assert pod.env()["FAKE_MODE"] == "fast"


@check("ACME-002", "A bad mode is refused with the list of good ones", needs=Needs(touches_driver=True))
def test_helpful_error(subject: Subject) -> None:
    claim = subject.held_claim(configs=[{"mode": "backwards"}])

    answer = subject.wire.prepare(claim)

    assert "normal, fast, quiet" in str(answer.error_for(claim))


@check("ACME-003", "The checkpoint holds a prepared claim", needs=Needs(touches_driver=True))
def test_checkpoint(subject: Subject) -> None:
    claim = subject.held_claim()
    assert not subject.wire.prepare(claim).errors

    result = subject.run_on_node("cat", f"/var/lib/kubelet/plugins/{subject.name}/checkpoint.json")

    assert result.code == 0, result.output
    assert claim.uid in result.output
