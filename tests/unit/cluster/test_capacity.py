"""The room that a machine has for clusters."""

import ctypes
import os
import sys

import pytest

from dra_conformance.catalogue.needs import Settings
from dra_conformance.cluster import capacity, inotify

GIB = 1 << 30


def machine(instances=128, gib=64, **files):
    texts = {
        "sys/fs/inotify/max_user_instances": f"{instances}\n",
        "meminfo": f"MemTotal:  {2 * gib << 20} kB\nMemAvailable:   {gib << 20} kB\nActive(anon):  1 kB\n",
    } | files

    def read(name):
        if name not in texts:
            raise FileNotFoundError(name)
        return texts[name]

    return read


def cgroup(folder, **files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / f"memory.{name}").write_text(f"{text}\n")
    return folder


@pytest.mark.parametrize(("backend", "most", "fit"), [("native", 7, 4), ("kind", 2, 1)])
def test_the_stock_limit_caps_the_clusters_and_doctor_says_what_to_raise(backend, most, fit):
    count, advice = capacity.describe(capacity.measure(machine(), held=30), backend, most)

    assert f"room for {fit} of {most} clusters" in count
    assert "98 of 128 are free: sudo sysctl fs.inotify.max_user_instances=1024" in advice
    assert capacity.measure(machine(1024), held=30).fits(backend, [Settings(nodes=2)] * most)


def test_on_a_mac_the_limits_are_those_of_the_engines_machine():
    read = machine(8192, gib=2, **{"sys/user/max_inotify_instances": "8192"})
    room = capacity.of_virtual_machine(lambda path: read(path.removeprefix("/proc/")))

    count, memory, where = capacity.describe(room, "kind", 2)
    assert ("1 of 2" in count, "2048 MiB" in memory, "virtual machine" in where) == (True, True, True)


def test_a_user_namespace_may_allow_fewer_instances():
    room = capacity.measure(machine(1024, **{"sys/user/max_inotify_instances": "10"}), held=0)

    assert "sysctl user.max_inotify_instances=" in room.advice("native", [Settings()])[0]


@pytest.mark.parametrize(
    "files",
    [
        {"max": 3 * GIB, "high": "max", "stat": f"anon {GIB // 2}\nfile {2 * GIB}\nshmem {GIB // 2}"},
        {"max": "max", "high": 3 * GIB, "stat": f"anon {GIB}\nshmem 0"},
        {"limit_in_bytes": 3 * GIB, "stat": f"shmem 7\ntotal_cache {2 * GIB}\ntotal_rss {GIB}\ntotal_shmem 0"},
    ],
    ids=["v2", "v2 high", "v1"],
)
def test_the_limit_of_a_cgroup_above_the_callers_counts(tmp_path, files):
    limited = cgroup(tmp_path / "job", **files)
    own = cgroup(limited / "step", max="max", stat="anon 1")

    room = capacity.measure(machine(1024), 0, [own])

    assert room.free.memory == 2048
    assert room.advice("native", [Settings()] * 3)[0].endswith(f"raise the memory limit of the cgroup {limited}.")
    assert capacity.measure(machine(1024, gib=1), 0, [own]).cgroup is None


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has inotify")
def test_instances_are_counted_for_their_user(tmp_path):
    (tmp_path / "1").symlink_to(f"/proc/{os.getpid()}")
    before = inotify.held_by(os.geteuid(), tmp_path)

    with os.fdopen(ctypes.CDLL(None).inotify_init()):
        assert inotify.held_by(os.geteuid(), tmp_path) == before + 1
        assert inotify.held_by(os.geteuid() + 1, tmp_path) == 0
