"""The few API server calls that the driver makes.

The official client would add 126 MB to the image and half a second to the start of every driver.
"""

import base64
import http.client
import json
import os
import ssl
import tempfile
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
RESOURCE_API = "/apis/resource.k8s.io/v1"
# Of the fake drivers that checks start. They share a user with a driver under test that the agent starts.
SCRIPTED_USER_AGENT = "dra-conformance-scripted-driver"
_METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"


class NodeApiError(Exception):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


def claim_path(namespace: str, name: str) -> str:
    return f"{RESOURCE_API}/namespaces/{namespace}/resourceclaims/{name}"


def load_identity(tls: ssl.SSLContext, certificate_and_key: bytes) -> None:
    with tempfile.NamedTemporaryFile() as pair:
        pair.write(certificate_and_key)
        pair.flush()
        tls.load_cert_chain(pair.name)


def load_client_certificate(tls: ssl.SSLContext, user: dict[str, str]) -> None:
    """`user` is from a kubeconfig."""
    load_identity(tls, base64.b64decode(user["client-certificate-data"]) + base64.b64decode(user["client-key-data"]))


class NodeApi:
    """Uses the JSON kubeconfig that KUBECONFIG names, or else the pod's service account."""

    def __init__(self, user_agent: str = "dra-conformance-node") -> None:
        self._user_agent = user_agent
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._lock = threading.Lock()
        self._token_file: Path | None = None
        if kubeconfig := os.environ.get("KUBECONFIG"):
            host, port = self._load_kubeconfig(Path(kubeconfig))
        elif "KUBERNETES_SERVICE_HOST" not in os.environ:
            raise ValueError("set KUBECONFIG, or run in a pod")
        else:
            host, port = os.environ["KUBERNETES_SERVICE_HOST"], int(os.environ["KUBERNETES_SERVICE_PORT"])
            self._tls.load_verify_locations(SERVICE_ACCOUNT / "ca.crt")
            self._token_file = SERVICE_ACCOUNT / "token"
        self._connection = http.client.HTTPSConnection(host, port, timeout=20, context=self._tls)

    def _load_kubeconfig(self, path: Path) -> tuple[str, int]:
        config = json.loads(path.read_text())
        cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
        self._tls.load_verify_locations(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
        if "tokenFile" in user:
            self._token_file = Path(user["tokenFile"])
        else:
            load_client_certificate(self._tls, user)
        server = urlsplit(cluster["server"])
        return server.hostname, server.port or 443

    def request(self, method: str, path: str, body: object = None) -> Any:
        return json.loads(self.raw(method, path, body))

    def find(self, path: str) -> Any:
        """None if there is no such object."""
        try:
            return self.request("GET", path)
        except NodeApiError as error:
            if error.status == http.HTTPStatus.NOT_FOUND:
                return None
            raise

    def list_metadata(self, path: str) -> Any:
        return json.loads(self.raw("GET", path, accept=_METADATA_ONLY))["items"] or []

    def raw(self, method: str, path: str, body: object = None, accept: str | None = None) -> bytes:
        """A PATCH is a server-side apply."""
        headers = {"Content-Type": "application/apply-patch+yaml" if method == "PATCH" else "application/json"}
        headers |= {"User-Agent": self._user_agent} | self._credentials() | ({"Accept": accept} if accept else {})
        # Compact, as Go writes it: the API server compares opaque parameters byte by byte.
        payload = None if body is None else json.dumps(body, separators=(",", ":"))
        with self._lock:
            try:
                status, content = self._exchange(method, path, payload, headers)
            except NodeApiError:
                # The server may have closed the idle connection.
                status, content = self._exchange(method, path, payload, headers)
        if status >= 300:
            raise NodeApiError(f"{method} {path}: {status} {content.decode(errors='replace')}", status)
        return content

    def sit_out_watch(self, path: str) -> None:
        """Returns when the watch ends. It takes the connection for that long."""
        self._connection.timeout = None
        with suppress(NodeApiError):
            self._exchange("GET", f"{path}?watch=1", None, self._credentials())

    def watch(self, path: str, version: str) -> Iterator[Any]:
        """Each event after that resourceVersion. It takes the connection until the watch ends."""
        self._connection.close()
        self._connection.timeout = None
        headers = {"User-Agent": self._user_agent} | self._credentials()
        try:
            self._connection.request("GET", f"{path}?watch=1&resourceVersion={version}", None, headers)
            reply = self._connection.getresponse()
            if reply.status >= 300:
                raise NodeApiError(f"watch {path}: {reply.status}", reply.status)
            yield from map(json.loads, reply)
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise NodeApiError(f"watch {path}: {error!r}") from error
        finally:
            self._connection.close()

    def _credentials(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self._token_file.read_text().strip()}"} if self._token_file else {}

    def _exchange(self, method: str, path: str, payload: str | None, headers: dict[str, str]) -> tuple[int, bytes]:
        try:
            self._connection.request(method, path, payload, headers)
            reply = self._connection.getresponse()
            return reply.status, reply.read()
        except (OSError, http.client.HTTPException) as error:
            self._connection.close()
            raise NodeApiError(f"{method} {path}: {error!r}") from error
