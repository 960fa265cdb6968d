"""Which containers of the driver's pods hold a token for the API server, and which token."""

import base64
import json
from dataclasses import dataclass, field

from dra_conformance.driver.launch import accounts, pod_templates, token_volumes
from dra_conformance.driver.launch.packaged import WORKLOAD
from dra_conformance.driver.subject import Subject
from dra_conformance.kube.kinds import Object
from dra_conformance.verdict.rights import Account

# Only the middle part of the JWT leaves the node. Without the signature it is no credential.
_PRINT_PAYLOAD = 'IFS=. read -r header payload signature <"$1"; echo "$payload"'


@dataclass
class Holder:
    """A container of a workload, through all of that workload's pods."""

    # Such as "DaemonSet/plugin".
    workload: str
    container: str
    account: Account
    has_ports: bool
    token_ids: set[str] = field(default_factory=set)
    # It ran to its end, or runs.
    has_worked: bool = False

    @property
    def target(self) -> str:
        return f"{self.workload.partition('/')[2]}/{self.container}"

    def __str__(self) -> str:
        return f"Container {self.container} of {self.workload.replace('/', ' ')}"


class Tokens:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._holders: dict[tuple[str, str], Holder] = {}

    @property
    def holders(self) -> list[Holder]:
        return [self._holders[key] for key in sorted(self._holders)]

    def look_at(self, pod: Object) -> None:
        """While it is there: its tokens go with it."""
        workload = pod["metadata"]["annotations"][WORKLOAD]
        working = {status["name"] for status in pod_templates.container_statuses(pod) if _works(status)}
        for container in pod_templates.containers_of(pod["spec"]):
            for volume, path in token_volumes.tokens_of(container, pod["spec"]):
                new = Holder(workload, container["name"], accounts.account_of(pod), bool(container.get("ports")))
                holder = self._holders.setdefault((workload, new.container), new)
                holder.has_worked |= new.container in working
                holder.token_ids |= self._ids_in(
                    f"{pod['metadata']['uid']}/volumes/kubernetes.io~projected/{volume}/{path}"
                )

    def _ids_in(self, file: str) -> set[str]:
        pods = f"{self._subject.client.cluster.handle.kubelet_root}/pods"
        done = self._subject.run_on_node("/bin/sh", "-c", _PRINT_PAYLOAD, "sh", f"{pods}/{file}")
        return set(filter(None, [id_in(done.output)]))


def id_in(payload: str) -> str | None:
    """None if the kubelet has not written the token yet."""
    try:
        claims = json.loads(base64.urlsafe_b64decode(f"{payload.strip()}=="))
    except ValueError:
        return None
    return claims.get("jti") if isinstance(claims, dict) else None


def _works(status: Object) -> bool:
    state = status.get("state") or {}
    return ("running" in state and not status.get("restartCount")) or state.get("terminated", {}).get("exitCode") == 0
