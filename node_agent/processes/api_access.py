"""How the agent reaches the API server, and the kubeconfig that it gives to a driver."""

import base64
import json
import os
from pathlib import Path
from typing import Any

from node_agent.protocol import ApiRoute
from node_common.api import SERVICE_ACCOUNT


def own_entries() -> tuple[dict[str, Any], dict[str, Any]]:
    """A kubeconfig's cluster and user."""
    if file := os.environ.get("KUBECONFIG"):
        config = json.loads(Path(file).read_bytes())
        return config["clusters"][0]["cluster"], config["users"][0]["user"]
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], int(os.environ["KUBERNETES_SERVICE_PORT"])
    return _cluster(host, port, (SERVICE_ACCOUNT / "ca.crt").read_text()), {"tokenFile": str(SERVICE_ACCOUNT / "token")}


def kubeconfig(token: str | None, route: ApiRoute | None) -> bytes:
    cluster, user = own_entries()
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "driver",
        "clusters": [
            {"name": "driver", "cluster": _cluster(route.host, route.port, route.authority) if route else cluster}
        ],
        "users": [{"name": "driver", "user": {"token": token} if token else user}],
        "contexts": [{"name": "driver", "context": {"cluster": "driver", "user": "driver"}}],
    }
    return json.dumps(config).encode()


def _cluster(host: str, port: int, authority: str) -> dict[str, Any]:
    return {
        "server": f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}",
        "certificate-authority-data": base64.b64encode(authority.encode()).decode(),
    }
