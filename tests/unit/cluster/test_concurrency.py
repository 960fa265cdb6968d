"""The cores that a run may use."""

import pytest

from dra_conformance.cluster import concurrency


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, []),
        ({"job/cpu.max": "max 100000\n"}, []),
        ({"job/cpu.max": "150000 100000\n", "cpu.max": "800000 100000\n"}, [2, 8]),
        ({"cpu.cfs_quota_us": "-1\n", "cpu.cfs_period_us": "100000\n"}, []),
        ({"cpu.cfs_quota_us": "50000\n", "cpu.cfs_period_us": "100000\n"}, [1]),
    ],
)
def test_a_quota_on_the_cgroup_or_above_it_counts(tmp_path, files, cores):
    (tmp_path / "job").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)

    assert list(concurrency.quotas([tmp_path / "job"])) == cores


@pytest.mark.parametrize("count", [concurrency.workers, concurrency.workers_of_quick_run, concurrency.native_clusters])
def test_more_cores_give_more_at_once_up_to_a_limit(count):
    assert 1 < count(1) < count(2) < count(4) == count(128)
