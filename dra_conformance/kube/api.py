"""A thin layer over the official client. Its models drop fields they do not know, so objects stay plain dicts."""

import copy
import json
import logging
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from dra_conformance.errors import ClusterDown, HarnessError, UsageError
from dra_conformance.kube import exec_errors, go_json
from dra_conformance.kube.kinds import POD, Kind, Object
from dra_conformance.kube.waiting import Deadline

_PAGE_SIZE = 500


class ApiError(HarnessError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Api:
    def __init__(self, kubeconfig: Path, context: str | None = None, diagnose: Callable[[], str] = str) -> None:
        """`diagnose` says why the cluster may have stopped answering."""
        self._client = _client(kubeconfig, context)
        self._diagnose = diagnose

    def close(self) -> None:
        self._client.close()

    def raw(
        self,
        method: str,
        path: str,
        body: object = None,
        query: Mapping[str, object] | None = None,
        content_type: str = "application/json",
        headers: Mapping[str, str] | None = None,
    ) -> bytes:
        from urllib3 import Timeout
        from urllib3.exceptions import HTTPError

        sent = {"Content-Type": content_type, **(headers or {})}
        _, url, sent, plain, *_ = self._serialize(method, path, list((query or {}).items()), sent, body)
        encoded = plain if plain is None or isinstance(plain, bytes) else go_json.encode(plain)
        try:
            # Past the client's own call, which would encode the body in Python's way.
            reply = self._client.rest_client.pool_manager.request(
                method, url, body=encoded, headers=sent, timeout=Timeout(total=Deadline.API_CALL.seconds)
            )
            content: bytes = reply.data
        except (HTTPError, OSError) as error:
            cause = self._diagnose() or str(getattr(error, "reason", error))
            raise ClusterDown(f"The API server does not answer: {cause}") from None
        if reply.status >= 300:
            raise ApiError(reply.status, f"{method} {path} gave {reply.status}: {_message(content)}")
        return content

    def request(self, method: str, path: str, body: object = None, **query: object) -> Any:
        return json.loads(self.raw(method, path, body, query))

    def get(self, kind: Kind, name: str, namespace: str | None = None) -> Object | None:
        try:
            found: Object = self.request("GET", kind.path(namespace, name))
        except ApiError as error:
            if error.status == 404:
                return None
            raise
        return found

    def each(self, kind: Kind, namespace: str | None = None, *, labels: str = "", fields: str = "") -> Iterator[Object]:
        query: dict[str, object] = {"labelSelector": labels, "fieldSelector": fields, "limit": _PAGE_SIZE}
        while True:
            page = self.request("GET", kind.path(namespace), **query)
            yield from page.get("items") or []
            query["continue"] = page["metadata"].get("continue")
            if not query["continue"]:
                return

    def all(self, kind: Kind, namespace: str | None = None, *, labels: str = "", fields: str = "") -> list[Object]:
        return list(self.each(kind, namespace, labels=labels, fields=fields))

    def create(self, kind: Kind, body: Object, *, dry_run: bool = False) -> Object:
        path = kind.path(body["metadata"].get("namespace"))
        options = {"fieldValidation": "Strict"} | ({"dryRun": "All"} if dry_run else {})
        created: Object = self.request("POST", path, body, **options)
        return created

    def patch(self, kind: Kind, name: str, namespace: str | None, changes: Object, subresource: str = "") -> Object:
        path = kind.path(namespace, name) + (f"/{subresource}" if subresource else "")
        patched: Object = json.loads(self.raw("PATCH", path, changes, content_type="application/merge-patch+json"))
        return patched

    def delete(self, kind: Kind, name: str, namespace: str | None = None, **options: object) -> None:
        """Delete the object if it is there. `options` are fields of DeleteOptions."""
        try:
            self.raw("DELETE", kind.path(namespace, name), {"propagationPolicy": "Background", **options})
        except ApiError as error:
            if error.status != 404:
                raise

    def open_exec(self, namespace: str, pod: str, container: str, command: list[str], *, stdin: bool = False) -> Any:
        """A `kubernetes.stream` WSClient, in binary mode, on a command that runs in the container."""
        from kubernetes.stream.ws_client import WSClient
        from websocket import WebSocketException

        query: list[tuple[str, object]] = [("container", container), ("stdout", True), ("stderr", True)]
        query += [("stdin", stdin), *(("command", word) for word in command)]
        _, url, headers, *_ = self._serialize("GET", f"{POD.path(namespace, pod)}/exec", query, {}, None)
        settings = _for_websockets(self._client.configuration)
        try:
            return WSClient(settings, "ws" + url.removeprefix("http"), headers, False, binary=True)
        except (WebSocketException, OSError) as error:
            if failure := self._diagnose():
                raise ClusterDown(f"Cannot run a command in pod {pod}: {failure}") from None
            said = _message(getattr(error, "resp_body", None) or b"")
            kind = HarnessError if getattr(error, "status_code", 0) in (401, 403) else exec_errors.error_for(said)
            raise kind(f"Cannot run a command in pod {pod}: {said or error}") from None

    def exec(self, namespace: str, pod: str, container: str, command: list[str]) -> tuple[int, str]:
        """The command's exit code, and its output followed by its error output.

        Raises ContainerNotRunning if the path to the container is sound and nothing is there to run the command.
        """
        from websocket import WebSocketException

        stream = self.open_exec(namespace, pod, container, command)
        try:
            stream.run_forever(timeout=Deadline.API_CALL.seconds)
            cut = not stream.is_open()
            output = stream.read_channel(1) + stream.read_channel(2)
            status = json.loads(stream.read_channel(3) or "{}")
        except (WebSocketException, OSError):
            cut, output, status = True, b"", {}
        finally:
            stream.close()
        if status.get("status") == "Success":
            return 0, output.decode(errors="replace")
        if status.get("reason") == "NonZeroExitCode":
            return int(status["details"]["causes"][0]["message"]), output.decode(errors="replace")
        if cut and not status:
            # A kubelet that ends takes its streams along. So does an API server, and then this raises.
            self.raw("GET", "/version")
            raise exec_errors.ContainerNotRunning(f"Cannot run {command} in pod {pod}: the stream was cut")
        if not status:
            raise exec_errors.CommandDidNotEnd(f"Cannot run {command} in pod {pod}: it did not end")
        said = status.get("message", "")
        raise exec_errors.error_for(said)(f"Cannot run {command} in pod {pod}: {said}")

    def _serialize(
        self, method: str, path: str, query: list[tuple[str, object]], headers: dict[str, str], body: object
    ) -> Any:
        request = self._client.param_serialize(
            method, path, query_params=query, header_params=headers, body=body, auth_settings=["BearerToken"]
        )
        # The HTTP library would refuse such a header too, but quote it.
        if not all(str(value).isascii() and str(value).isprintable() for value in request[2].values()):
            raise UsageError("The kubeconfig's token holds a line break or another character that cannot be sent.")
        return request


def load_client() -> None:
    """Import the client now. That makes loggers, which another thread must not do while pytest walks over them."""
    import kubernetes.config
    import kubernetes.stream.ws_client

    kubernetes.client.ApiClient(kubernetes.client.Configuration()).close()


def _client(kubeconfig: Path, context: str | None) -> Any:
    # Imported here: it takes a third of a second, which `list` and unrelated pytest runs should not pay.
    import yaml
    from kubernetes import client, config
    from kubernetes.client.rest import should_bypass_proxies
    from urllib3.util import Retry, parse_url

    if not kubeconfig.is_file():
        raise UsageError(f"The kubeconfig {kubeconfig} does not exist.")
    settings = client.Configuration()
    logging.getLogger().addFilter(_hide_what_credential_plugins_say)
    try:
        config.load_kube_config(str(kubeconfig), context, settings, persist_config=False)
        host = parse_url(settings.host).host
    except yaml.YAMLError as error:
        # The parser's own message quotes the file, credentials and all.
        line = getattr(getattr(error, "problem_mark", None), "line", 0) + 1
        raise UsageError(f"The kubeconfig {kubeconfig} is not valid YAML, at line {line}.") from None
    except config.ConfigException as error:
        raise UsageError(f"Cannot use the kubeconfig {kubeconfig}: {error}") from None
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise UsageError(f"Cannot use the kubeconfig {kubeconfig}: {type(error).__name__}") from None
    settings.retries = Retry(total=1, respect_retry_after_header=False)
    if host in ("127.0.0.1", "localhost", "[::1]") or should_bypass_proxies(settings.host, settings.no_proxy or ""):
        settings.proxy = None
    return client.ApiClient(settings)


def _for_websockets(settings: Any) -> Any:
    """The websocket library reads the proxy variables itself, unless it is given both a proxy and exceptions."""
    from urllib3.util import parse_url

    decided = copy.copy(settings)
    if settings.proxy:
        proxy = parse_url(settings.proxy)
        decided.proxy, decided.no_proxy = proxy._replace(port=proxy.port or 80).url, "no-host.invalid"
    else:
        decided.proxy, decided.no_proxy = "http://unused.invalid:80", "*"
    return decided


def _hide_what_credential_plugins_say(record: logging.LogRecord) -> bool:
    """The client logs the output of a plugin that fails, and pytest would put that into the report."""
    if record.module == "kube_config":
        record.msg, record.args = "The kubeconfig's credential plugin failed. kubectl shows why.", ()
    return True


def _message(content: bytes) -> str:
    try:
        return str(json.loads(content)["message"])
    except (ValueError, KeyError, TypeError):
        return content.decode(errors="replace")[:500]
