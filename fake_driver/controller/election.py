"""Leader election by a Lease, with client-go's usual times."""

import logging
import os
import secrets
import threading
import time
from datetime import UTC, datetime

from node_common.api import NodeApi, NodeApiError

_LEASES = "/apis/coordination.k8s.io/v1/namespaces/default/leases"
_LEASE_SECONDS, _RENEW_SECONDS, _RETRY_SECONDS = 15, 10, 2


def become_leader(api: NodeApi, name: str) -> None:
    """The process exits if it then loses the lease."""
    identity = secrets.token_hex(4)
    while not _take(api, name, identity):
        time.sleep(_RETRY_SECONDS)

    def renew() -> None:
        renewed = time.monotonic()
        while time.monotonic() - renewed < _RENEW_SECONDS:
            if _take(api, name, identity):
                renewed = time.monotonic()
            time.sleep(_RETRY_SECONDS)
        logging.error("leader election lost")
        os._exit(1)

    threading.Thread(target=renew, daemon=True).start()


def _take(api: NodeApi, name: str, identity: str) -> bool:
    now = datetime.now(UTC)
    spec = {"holderIdentity": identity, "leaseDurationSeconds": _LEASE_SECONDS}
    spec["renewTime"] = now.isoformat(timespec="microseconds")
    try:
        if (lease := api.find(f"{_LEASES}/{name}")) is None:
            api.request("POST", _LEASES, {"metadata": {"name": name}, "spec": spec})
            return True
        age = now - datetime.fromisoformat(lease["spec"]["renewTime"])
        if lease["spec"].get("holderIdentity", "") not in ("", identity) and age.total_seconds() < _LEASE_SECONDS:
            return False
        api.request("PUT", f"{_LEASES}/{name}", lease | {"spec": spec})
    except NodeApiError as error:
        logging.warning("cannot take the lease: %s", error)
        return False
    return True
