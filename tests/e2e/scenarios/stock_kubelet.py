"""For test_stock.py."""

from dra_conformance import check
from dra_conformance.cluster import versions


@check("STOCK-1", "The kubelet has its own timing and gates")
def test_kubelet(subject, cluster):
    config = cluster.api.request("GET", f"/api/v1/nodes/{subject.node.name}/proxy/configz")["kubeletconfig"]

    assert (config["syncFrequency"], config["nodeStatusUpdateFrequency"]) == ("1m0s", "10s")
    assert not any(config["featureGates"][gate] for gate in versions.off_by_default(cluster.handle.kubernetes))
