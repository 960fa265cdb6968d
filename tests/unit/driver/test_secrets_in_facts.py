"""What a claim's files, variables and hooks hold is compared, and their secrets are never printed."""

import pytest

from dra_conformance.driver.devices import facts
from dra_conformance.driver.devices.claim_ref import ClaimRef
from dra_conformance.driver.devices.container_edits import VARIABLE, Edit


def facts_of(kind, name, text):
    return facts.facts_in([Edit(kind, name, text)], ClaimRef("ns", "claim"), {})


@pytest.mark.parametrize(
    ("kind", "name", "text"),
    [
        (facts.FILE, "/etc/client.pem", "-----BEGIN PRIVATE KEY-----\nhunter/x\n-----END PRIVATE KEY-----"),
        (facts.FILE, "/etc/device.conf", "url=https://bob:hunter@host/path"),
        (facts.FILE, "/etc/device.conf", "password: correct hunter battery"),
        (facts.FILE, "/etc/device.json", '{"auth": {"token": "hunter"}}'),
        (VARIABLE, "API_TOKEN", "hunter"),
        (facts.INSPECT, "", "mode=fast token=hunter"),
    ],
)
def test_a_secret_is_compared_and_not_shown(kind, name, text):
    seen = facts_of(kind, name, text)

    assert "hunter" not in " ".join(map(str, seen))
    assert seen == facts_of(kind, name, text)
    assert seen != facts_of(kind, name, text.replace("hunter", "other"))


def test_the_words_before_a_secret_are_shown():
    assert "mode=fast" in facts.listed(facts_of(facts.INSPECT, "", "mode=fast token=hunter"))
