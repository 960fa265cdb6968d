"""A driver in pods, on an API server that is a stand-in."""

from types import SimpleNamespace

import pytest

from dra_conformance.driver.launch.packaged import ManifestLauncher
from dra_conformance.driver.profile.model import Profile
from dra_conformance.errors import UsageError

TOO_OLD = "plugin: /lib/libc.so.6: version `GLIBC_2.34' not found (required by plugin)"


def launcher_for(api=None, **fields):
    profile = Profile.model_validate({"driver": "a.test", "deviceClass": "a.test"} | fields)
    cluster = SimpleNamespace(needs=SimpleNamespace(new_cluster=False))
    client = SimpleNamespace(api=api, cluster=cluster, profile=profile, labels={}, run_id="run")
    launcher = ManifestLauncher(client, profile.launch, SimpleNamespace(present=lambda *_: []))
    launcher.supplies = SimpleNamespace(
        provide_for=list, set_up=SimpleNamespace(watch_node_plugin=lambda: None, obstacle=None)
    )
    return launcher


def restarting(output, image="d:v1"):
    status = {"name": "c", "restartCount": 1, "ready": False, "state": {"waiting": {"reason": "CrashLoopBackOff"}}}
    pod = {
        "metadata": {"name": "p", "namespace": "n"},
        "spec": {"containers": [{"name": "c", "image": image}]},
        "status": {"phase": "Running", "containerStatuses": [status]},
    }
    api = SimpleNamespace(all=lambda *_, **__: [pod], raw=lambda *_, **__: output.encode())
    return launcher_for(api, launch={"manifests": ["."], "binaries": {"d": ["plugin"]}, "baseImages": {"d": "old:1"}})


def test_a_base_whose_libraries_are_too_old_is_no_fault_of_the_driver():
    with pytest.raises(UsageError, match=r"(?s)base image old:1 .*GLIBC_2\.34"):
        restarting(TOO_OLD).watch_set_up()
    assert "GLIBC_2.34" in restarting(TOO_OLD).unmet_set_up()
    assert restarting("panic: version not found").unmet_set_up() is None
    assert restarting(TOO_OLD, image="vendors:v1").unmet_set_up() is None


@pytest.mark.parametrize(("path", "waits"), [("/var/lib/kubelet/plugins_registry", True), ("/etc", False)])
def test_any_workload_that_registers_waits_for_the_stand_ins(path, waits):
    spec = {"containers": [{"name": "c"}], "volumes": [{"name": "v", "hostPath": {"path": path}}]}
    body = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {}, "spec": {"template": {"spec": spec}}}

    launcher_for(launch={"manifests": ["."]}, standIns=[{"command": ["sh"]}]).fitted([body])

    assert ("dra-conformance-stand-ins" in [volume["name"] for volume in spec["volumes"]]) == waits
