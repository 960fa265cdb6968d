"""Defects that show in what a container gets."""

from typing import Any

from fake_driver.defects.tools import add_hook, fetch, refusing
from fake_driver.hooks import Claims, Hooks, Prepare, Unprepare
from fake_driver.ledger import own_configs, read_checkpoint, write_checkpoint
from fake_driver.protos import dra_pb2
from fake_driver.script import Script

Spec = dict[str, Any]


class NeverPrepares(Hooks):
    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        return refusing(claims, honest, lambda _: True, "no firmware")


class FailingHook(Hooks):
    def cdi_spec(self, spec: Spec, claim: Any) -> None:
        add_hook(spec, "echo cannot load the library >&2; exit 1", "createRuntime")


class DeviceNodeVanishes(Hooks):
    def cdi_spec(self, spec: Spec, claim: Any) -> None:
        add_hook(spec, "rm /dev/fake-*")


class NoDeviceNodes(Hooks):
    """The spec is honoured in full, and is not enough. Only a probe can tell."""

    def cdi_spec(self, spec: Spec, claim: Any) -> None:
        for device in spec["devices"]:
            del device["containerEdits"]["deviceNodes"]


class NeverUnprepares(Hooks):
    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        return refusing(claims, honest, lambda _: True, "device busy")


class NeverFreesDevices(Hooks):
    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        before = read_checkpoint(self.home)
        reply = honest(claims)
        write_checkpoint(self.home, before)
        return reply


class FreesOnlyOneDevice(Hooks):
    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        before = read_checkpoint(self.home)
        reply = honest(claims)
        for claim in claims:
            if claim.uid in before:
                del before[claim.uid].grants[:1]
        write_checkpoint(self.home, {uid: kept for uid, kept in before.items() if kept.grants})
        return reply


class FirstContainerOnly(Hooks):
    def cdi_spec(self, spec: Spec, claim: Any) -> None:
        folder = str(self.home.folder)
        marker = f"{folder}/used-{claim['metadata']['uid']}"
        add_hook(spec, f"if [ -e {marker} ]; then rm /dev/fake-*; fi; touch {marker}")
        spec["containerEdits"]["mounts"] = [{"hostPath": folder, "containerPath": folder, "options": ["rbind"]}]


class IgnoresInitContainers(NoDeviceNodes):
    def cdi_spec(self, spec: Spec, claim: Any) -> None:
        namespace, user = claim["metadata"]["namespace"], claim["status"]["reservedFor"][0]["name"]
        pod = self.api.request("GET", f"/api/v1/namespaces/{namespace}/pods/{user}")
        if not any(container.get("resources", {}).get("claims") for container in pod["spec"]["containers"]):
            super().cdi_spec(spec, claim)


class LeaksToEveryPod(Hooks):
    """It installs the device into the image layer that all pods share."""

    def cdi_spec(self, spec: Spec, claim: Any) -> None:
        layer = "/var/lib/containerd/io.containerd.snapshotter.v1.overlayfs/snapshots/1/fs"
        add_hook(spec, f"touch {layer}/tmp/fake-device", "createRuntime")


class LeaksToSiblings(Hooks):
    def cdi_spec(self, spec: Spec, claim: Any) -> None:
        add_hook(spec, "touch /dev/shm/fake-device")


class RefusesValidConfig(Hooks):
    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        def configured(claim: dra_pb2.Claim) -> object:
            return (found := fetch(self, claim)) and own_configs(self.home.name, found)

        return refusing(claims, honest, configured, "unknown configuration")


class DoubleBooksCores(Hooks):
    def script(self, script: Script) -> None:
        script.double_book_cpus = True


class NoSharedPool(Hooks):
    keeps_shared_pool = False


class PinsOnlyOnce(Hooks):
    def cdi_spec(self, spec: Spec, claim: Any) -> None:
        pin = spec["containerEdits"]["hooks"][0]["args"]
        marker = self.home.folder / f"pinned-{claim['metadata']['uid']}"
        pin[2] = f"if [ -e {marker} ]; then exit; fi; touch {marker}\n{pin[2]}"
