"""Which containers of the driver's pods hold a token for the API server, and which token."""

import base64
import json
from collections.abc import Iterator
from dataclasses import dataclass, field

from dra_conformance.driver.launch import accounts, token_volumes
from dra_conformance.driver.launch.audit_trail import events_in
from dra_conformance.driver.launch.packaged import WORKLOAD
from dra_conformance.driver.subject import Subject
from dra_conformance.kube.kinds import Kind, Object
from dra_conformance.verdict.rights import Account
from dra_conformance.workloads import pod_templates

# Only the middle part of the JWT leaves the node. Without the signature it is no credential.
_PRINT_PAYLOAD = 'IFS=. read -r header payload signature <"$1"; echo "$payload"'
_SECRET = Kind("v1", "Secret", "secrets")
_POD_UID = "authentication.kubernetes.io/pod-uid"


@dataclass
class Holder:
    """A container of a workload, through all of that workload's pods."""

    # Such as "DaemonSet/plugin".
    workload: str
    container: str
    account: Account
    has_ports: bool
    # What the audit log would say of a request with its token. See `used_ids`.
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
        workload = _workload_of(pod)
        working = {status["name"] for status in pod_templates.container_statuses(pod) if _works(status)}
        for container in pod_templates.containers_of(pod["spec"]):
            for account, ids in self._tokens_of(container, pod):
                new = Holder(workload, container["name"], account, bool(container.get("ports")))
                holder = self._holders.setdefault((workload, new.container), new)
                holder.has_worked |= new.container in working
                holder.token_ids |= ids

    def mistakable_for(self, holder: Holder, used: set[str]) -> Holder | None:
        """Another container, if each request that may be this one's may also be another's."""
        others = {one: other for other in self.holders if other is not holder for one in other.token_ids}
        seen = holder.token_ids & used
        return others[min(seen)] if seen and seen <= others.keys() else None

    def _tokens_of(self, container: Object, pod: Object) -> Iterator[tuple[Account, set[str]]]:
        uid, namespace = pod["metadata"]["uid"], pod["metadata"]["namespace"]
        # Files can be read only on the subject's node. Elsewhere the pod stands for its tokens.
        is_in_reach = pod["spec"].get("nodeName") == self._subject.node.name
        for volume, path in token_volumes.tokens_of(container, pod["spec"], self._issuer):
            file = f"{uid}/volumes/kubernetes.io~projected/{volume}/{path}"
            yield accounts.account_of(pod), self._ids_in(file) if is_in_reach else {uid}
        for name in token_volumes.secrets_of(container, pod["spec"]):
            secret = self._subject.client.api.get(_SECRET, name, namespace)
            if secret and secret.get("type") == "kubernetes.io/service-account-token":
                account = Account(namespace, secret["metadata"]["annotations"]["kubernetes.io/service-account.name"])
                yield account, {account.user}

    def _issuer(self) -> str:
        return str(self._subject.client.api.request("GET", "/.well-known/openid-configuration")["issuer"])

    def _ids_in(self, file: str) -> set[str]:
        pods = f"{self._subject.client.cluster.handle.kubelet_root}/pods"
        done = self._subject.run_on_node("/bin/sh", "-c", _PRINT_PAYLOAD, "sh", f"{pods}/{file}")
        return set(filter(None, [id_in(done.output)]))


def used_ids(lines: list[str]) -> set[str]:
    """A projected token shows by its `jti` and by its pod's UID. That of a Secret has neither, only its user."""
    users = (event["user"] for event in events_in(lines))
    pods_or_users = (one for user in users for one in (user.get("extra") or {}).get(_POD_UID, [user.get("username")]))
    return accounts.token_ids(lines) | set(filter(None, pods_or_users))


def id_in(payload: str) -> str | None:
    """None if the kubelet has not written the token yet."""
    try:
        claims = json.loads(base64.urlsafe_b64decode(f"{payload.strip()}=="))
    except ValueError:
        return None
    return claims.get("jti") if isinstance(claims, dict) else None


def _workload_of(pod: Object) -> str:
    """The launch has not marked a pod that an operator made."""
    metadata = pod["metadata"]
    owner = (metadata.get("ownerReferences") or [{"kind": "Pod", "name": metadata["name"]}])[0]
    return str(metadata.get("annotations", {}).get(WORKLOAD) or f"{owner['kind']}/{owner['name']}")


def _works(status: Object) -> bool:
    state = status.get("state") or {}
    return ("running" in state and not status.get("restartCount")) or state.get("terminated", {}).get("exitCode") == 0
