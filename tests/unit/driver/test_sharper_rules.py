"""Which CDI specs a runtime rejects, when a health stream is silent, and pools that span nodes."""

import json

import pytest

from dra_conformance.driver.calls.health import HealthReport, silence
from dra_conformance.driver.devices.cdi import Specs
from dra_conformance.driver.devices.slices import Slices

DEVICE = {"name": "gpu", "containerEdits": {"env": ["GPU=0"]}}


def rejections(**changes: object) -> str:
    spec = {"cdiVersion": "0.3.0", "kind": "example.com/gpu", "devices": [DEVICE]} | changes
    return "; ".join(Specs({"/run/cdi/a.json": json.dumps(spec)}).rejections("example.com/gpu=gpu"))


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"cdiVersion": "v1.0.0", "annotations": {"a": "b"}},
        {"cdiVersion": "1.1.0", "containerEdits": {"netDevices": [{"hostInterfaceName": "a", "name": "b"}]}},
        {"cdiVersion": "2.0.0", "ofTheFuture": True},
        {"containerEdits": {"env": ["EMPTY="], "deviceNodes": [{"path": "/dev/a", "hostPath": "", "type": "c"}]}},
        {"annotations": None, "containerEdits": {}},
    ],
)
def test_a_valid_or_newer_spec_is_not_rejected(changes: dict[str, object]) -> None:
    assert not rejections(**changes)


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({"cdiVersion": None}, "no version"),
        ({"cdiVersion": "0.9.0"}, "no version"),
        ({"devices": [DEVICE, DEVICE | {"name": "0"}]}, "needs 0.5.0"),
        ({"devices": [DEVICE, DEVICE | {"name": "a b"}]}, "no valid name"),
        ({"devices": [DEVICE, {"name": "other", "containerEdits": {"env": []}}]}, "no containerEdits"),
        ({"containerEdit": {"env": ["A=1"]}}, "no field"),
        ({"containerEdits": {"env": ["A"]}}, "NAME=value"),
        ({"containerEdits": {"mounts": [{"containerPath": "/a"}]}}, "hostpath"),
        ({"containerEdits": {"hooks": [{"hookName": "start", "path": "/a"}]}}, "hookname"),
        ({"containerEdits": {"deviceNodes": [{"path": "/a", "permissions": "x"}, 7]}}, "permissions"),
    ],
)
def test_an_invalid_spec_is_rejected(changes: dict[str, object], says: str) -> None:
    assert says in rejections(**changes)


@pytest.mark.parametrize(
    ("moments", "is_silent"),
    [([0], True), ([0, 5], True), ([0, 40, 60], True), ([0, 25, 50], False), ([0, 31, 62], False)],
)
def test_silence_counts_from_the_last_report_too(moments: list[float], is_silent: bool) -> None:
    reports = [HealthReport(at, {}, {}) for at in moments]

    assert bool(silence(reports, until=64, grace=2)) == is_silent


def test_a_pool_is_counted_across_nodes() -> None:
    ours, theirs, unrelated = (
        {"spec": {"nodeName": node, "pool": {"name": pool, "generation": 1, "resourceSliceCount": 2}}}
        for node, pool in (("a", "rack"), ("b", "rack"), ("c", "other"))
    )

    assert not Slices([ours, theirs, unrelated]).of_pools(Slices([ours]).pools()).wrong_slice_counts()
    assert Slices([ours, unrelated]).of_pools(Slices([ours]).pools()).wrong_slice_counts()
