"""The vendor's demos, on a cluster that stands for an existing one."""

import threading
from contextlib import closing, suppress

import pytest
from support.kept import as_existing, attach, driver_option, kept_cluster

from dra_conformance.cluster import agent_image
from dra_conformance.errors import HarnessError
from dra_conformance.kube import kinds, objects
from tools.driver_run import DEMOS, DRIVER_OF_DEMOS

SAFE = ("dev-2", "dev-3")


@pytest.fixture
def kept(tmp_path_factory):
    with kept_cluster(tmp_path_factory.mktemp("k")) as cli:
        yield cli


def test_demos_keep_to_the_selector_and_each_fails_by_itself(kept):
    fields = {
        "launch": {"fake": ["--devices=4", "--defect=leaves-file-for-count"]},
        "claim": {"selector": f'device.attributes["{DRIVER_OF_DEMOS}"].name in {list(SAFE)}'},
        "demos": [str(DEMOS / name) for name in ("count.yaml", "admin.yaml", "extended.yaml", "configured.yaml")],
        "knownFailures": [{"check": "DEMO-001", "reason": "planted", "findings": ["file-left:count.yaml"]}],
    }
    allocated = set()

    def note_allocations(watch):
        with suppress(HarnessError):
            for _, claim in watch:
                results = objects.allocation_results(claim)
                allocated.update(one["device"] for one in results if one["driver"] == DRIVER_OF_DEMOS)

    with closing(attach(kept)) as cluster, closing(cluster.api.watch(kinds.CLAIM, None, "")) as watch:
        cluster.load_image(agent_image.archive())
        threading.Thread(target=note_allocations, args=[watch], daemon=True).start()
        options = [driver_option(kept, DRIVER_OF_DEMOS, **fields), *as_existing(kept), "--allow-disruptive"]

        kept.run("DEMO-001", *options, "--timeout-scale=2").expect(0)

        namespaces = [one["metadata"] for one in cluster.api.all(kinds.NAMESPACE)]
        assert not [one["name"] for one in namespaces if "demo" in one["name"] and "deletionTimestamp" not in one]
        assert not cluster.api.all(kinds.DEVICE_CLASS)
    result = kept.results().checks["DEMO-001"]
    assert allocated == set(SAFE)
    assert [finding["id"] for finding in result["findings"]] == ["file-left:count.yaml"]
    assert result["cases"] == {"required": 4, "run": 4}
