"""For test_installs.py: a user's check that goes past `workloads`."""

from dra_conformance import check
from dra_conformance.kube import kinds


@check("OWN-1", "Objects are made through cluster.api")
def test_objects(cluster):
    cluster.api.create(kinds.DEVICE_CLASS, kinds.DEVICE_CLASS.new("made-by-a-check", spec={}))
    cluster.api.request("POST", kinds.SERVICE_ACCOUNT.path("default"), {"metadata": {"name": "made-by-a-check"}})

    assert cluster.api.get(kinds.DEVICE_CLASS, "made-by-a-check")
