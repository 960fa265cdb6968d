"""Which process is the driver, while the kubelet restarts containers of pods that are already deleted."""

from types import SimpleNamespace

from dra_conformance.driver.launch.ending import Exited
from dra_conformance.driver.launch.pods import InstalledLauncher
from dra_conformance.driver.node_client import NodeClient
from node_agent.protocol import Registration

NAME = "gpu.example.com"


def instance(pod, pid):
    return Registration(f"{NAME}-{pod}-reg.sock", pid, since=pid, pod=pod, name=NAME)


def client_with(instances, deleted):
    pods = [{"metadata": {"uid": uid, "deletionTimestamp": "2026-01-01T00:00:00Z"}} for uid in deleted]
    cluster = SimpleNamespace(
        api=SimpleNamespace(each=lambda *_, **__: [*pods, {"metadata": {"uid": "new"}}]),
        nodes=[SimpleNamespace(name="node-1", agent=SimpleNamespace(call=lambda _: instances))],
        dedicated=True,
    )
    return NodeClient(cluster, SimpleNamespace(profile=SimpleNamespace(driver=NAME, state_paths=["/state"])), "run")


def test_the_instance_whose_pod_stays_is_the_driver_even_if_another_started_later():
    staying, restarted = instance("new", 1), instance("first", 2)

    assert client_with([staying, restarted], deleted=["first"]).registration() == staying
    assert client_with([staying, restarted], deleted=[]).registration() == restarted


def test_an_instance_of_any_deleted_pod_is_leaving_and_one_outside_the_api_is_not():
    launcher = InstalledLauncher(client_with([], deleted=["first", "second"]))

    leaving = [pod for pod in ("first", "second", "new", "static", None) if launcher.is_leaving(instance(pod, 1))]

    assert leaving == ["first", "second"]


def test_an_exit_code_is_that_of_the_container_that_was_told_to_end():
    def ended(container, code):
        return {"terminated": {"containerID": f"containerd://{container}", "exitCode": code}}

    statuses = [{"state": {"running": {}}, "lastState": ended("aa", 255)}, {"state": ended("bb", 0)}]
    pods = [{"status": {"containerStatuses": statuses}}]
    client = SimpleNamespace(api=SimpleNamespace(all=lambda *_, **__: pods), node=SimpleNamespace(name="node-1"))

    def exit_of(container):
        return InstalledLauncher(client).last_exit(Registration("reg.sock", 1, 1, "pod", container=container))

    assert [exit_of(name) for name in ("aa", "bb", "cc", None)] == [Exited(255), Exited(0), None, None]
