"""The API server. Objects stay plain dicts: the official client's models drop fields that they do not know."""

import json
import re
import shlex
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack
from urllib.parse import quote, urlencode

from dra_conformance.arguments import checks_arguments
from dra_conformance.errors import ClusterDown, HarnessError
from dra_conformance.kube import exec_errors, go_json
from dra_conformance.kube.kinds import POD, Kind, Object
from dra_conformance.kube.reflector import Reflector
from dra_conformance.waiting import observer
from dra_conformance.waiting.deadlines import Deadline

if TYPE_CHECKING:
    from dra_conformance.kube.streams import ExecChannels, Lines
    from dra_conformance.kube.transport import Reply

_PAGE_SIZE = 500
_MOST_EXPIRIES_IN_A_ROW = 3
_WARNING = re.compile(r'299 \S+ "((?:[^"\\]|\\.)*)"')


class DeleteOptions(TypedDict, total=False):
    """Listed here, since the API server ignores one that it does not know."""

    gracePeriodSeconds: int | None
    propagationPolicy: str
    preconditions: Object
    dryRun: list[str]


class ApiError(HarnessError):
    def __init__(self, status: int, message: str, body: Object | None = None) -> None:
        """`body` is None unless the server answered in JSON."""
        super().__init__(message)
        self.status, self.body = status, body


class Throttled(ApiError):
    """The server asks for more patience than the client has."""


class StrangeReply(HarnessError):
    def __init__(self, request: str, what: str) -> None:
        super().__init__(f"The reply to {request} {what}. Is the server Kubernetes?")


class Watch:
    """Yields the type and the object of each change, until the server ends it or `close` is called."""

    def __init__(self, path: str, lines: "Lines", diagnose: Callable[[], str]) -> None:
        self._path, self._lines, self._diagnose = path, lines, diagnose

    def __iter__(self) -> Iterator[tuple[str, Object]]:
        try:
            for line in self._lines:
                event = _decoded("GET", self._path, line.encode())
                kind, changed = event.get("type"), event.get("object")
                if not (isinstance(kind, str) and isinstance(changed, dict)):
                    raise StrangeReply(f"GET {self._path}", "is not a watch")
                if kind == "ERROR":
                    code = changed.get("code", 500)
                    raise ApiError(code, f"The watch of {self._path} gave {code}: {changed.get('message')}", changed)
                if kind != "BOOKMARK":
                    yield kind, changed
        except ConnectionError as error:
            raise ClusterDown(f"The watch of {self._path} broke: {self._diagnose() or error}") from None
        finally:
            self.close()

    def close(self) -> None:
        """From any thread."""
        self._lines.close()


@checks_arguments
class Api:
    def __init__(
        self, kubeconfig: Path, context: str | None = None, diagnose: Callable[[], str] = str, *, attended: bool = False
    ) -> None:
        """`diagnose` says why the cluster may have stopped answering. If `attended`, a credential plugin may prompt."""
        # Imported here: `list` and unrelated pytest runs should not pay for the libraries.
        from dra_conformance.kube.transport import Transport

        self._transport = Transport(kubeconfig, context, attended=attended)
        self._diagnose = diagnose
        self._on_create: Callable[[str, Object], None] | None = None

    @contextmanager
    def telling_of_creations(self, on_create: Callable[[str, Object], None] | None) -> Iterator[None]:
        """Within the block, it gets the path and the content of each object that a request creates."""
        before, self._on_create = self._on_create, on_create
        try:
            yield
        finally:
            self._on_create = before

    def close(self) -> None:
        self._transport.close()

    def require_unattended(self) -> None:
        """Raises unless processes without a terminal can get credentials too."""
        try:
            self._transport.credentials.require_unattended()
        except HarnessError as error:
            raise HarnessError(f"{error}\nA run's workers and its janitor cannot prompt. Give it a token.") from None

    def raw(
        self,
        method: str,
        path: str,
        body: object = None,
        query: Mapping[str, object] | None = None,
        content_type: str = "application/json",
        headers: Mapping[str, str] | None = None,
    ) -> bytes:
        sent = {"Content-Type": content_type, **(headers or {})}
        if "Impersonate-User" in sent and self._transport.impersonation:
            # It would take the rights of the user behind `as`.
            raise ApiError(403, "A user who is impersonated cannot impersonate another.")
        encoded = body if body is None or isinstance(body, bytes) else go_json.encode(body)
        reply = self._accepted(method, path, query or {}, sent, encoded)
        if self._on_create and reply.status == 201 and "dryRun" not in (query or {}):
            self._tell_of(method, path.partition("?")[0], _object(reply.content) or {})
        return reply.content

    def _accepted(
        self,
        method: str,
        path: str,
        query: Mapping[str, object],
        headers: Mapping[str, str],
        body: bytes | None = None,
        *,
        endless: bool = False,
    ) -> "Reply":
        from dra_conformance.kube.transport import Unreachable

        observer.note_request()
        try:
            reply = self._transport.request(method, _target(path, query), headers, body, endless=endless)
        except Unreachable as error:
            raise ClusterDown(f"The API server does not answer: {self._diagnose() or error}") from None
        if reply.status >= 300:
            kind = ApiError if reply.retry_after is None else Throttled
            raise kind(reply.status, f"{method} {path} gave {reply.status}: {_message(reply)}", _object(reply.content))
        return reply

    def _tell_of(self, method: str, path: str, created: Object) -> None:
        """Reviews, tokens and evictions are answered alike, and store nothing."""
        metadata = created.get("metadata") or {}
        is_stored = metadata.get("uid") and metadata.get("resourceVersion")
        if self._on_create and is_stored:
            self._on_create(f"{path}/{metadata['name']}" if method == "POST" else path, created)

    def request(self, method: str, path: str, body: object = None, query: Mapping[str, object] | None = None) -> Any:
        return _decoded(method, path, self.raw(method, path, body, query))

    def get(self, kind: Kind, name: str, namespace: str | None = None) -> Object | None:
        if (watched := self._watched(kind, namespace, "", f"metadata.name={name}")) is not None:
            # The items of a list may lack these.
            return {"apiVersion": kind.api_version, "kind": kind.name} | watched[0] if watched else None
        try:
            found: Object = self.request("GET", kind.path(namespace, name))
        except ApiError as error:
            if error.status == 404:
                return None
            raise
        return found

    def each(self, kind: Kind, namespace: str | None = None, *, labels: str = "", fields: str = "") -> Iterator[Object]:
        """Each object once, a page at a time. A list that expires meanwhile goes on in the cluster's newer state."""
        if (watched := self._watched(kind, namespace, labels, fields)) is not None:
            yield from watched
            return
        path, query = kind.path(namespace), {"labelSelector": labels, "fieldSelector": fields, "limit": _PAGE_SIZE}
        seen: set[int] = set()
        tokens: set[str] = set()
        token, expiries, began_again = "", 0, False
        while True:
            try:
                page = self.request("GET", path, query=query | ({"continue": token} if token else {}))
            except ApiError as error:
                if error.status != 410 or not token or (expiries := expiries + 1) > _MOST_EXPIRIES_IN_A_ROW:
                    raise
                # The server usually says where to go on.
                token, began_again = _continuation(error.body or {}), True
                tokens.clear()
                continue
            for item in _items(path, page):
                if (identity := _identity(item)) not in seen or not began_again:
                    seen.add(identity)
                    expiries = 0
                    yield item
            if not (token := _continuation(page)):
                return
            if token in tokens:
                raise StrangeReply(f"GET {path}", "leads to a page that was already read")
            tokens.add(token)

    def all(self, kind: Kind, namespace: str | None = None, *, labels: str = "", fields: str = "") -> list[Object]:
        return list(self.each(kind, namespace, labels=labels, fields=fields))

    def watch(
        self, kind: Kind, namespace: str | None, resource_version: str, *, labels: str = "", fields: str = ""
    ) -> Watch:
        """Returns once the server has accepted it. Without a version, it begins with an ADDED for each object."""
        path, query = kind.path(namespace), {"watch": True, "labelSelector": labels, "fieldSelector": fields}
        query |= {"resourceVersion": resource_version} if resource_version else {}
        lines = self._accepted("GET", path, query, {}, endless=True).lines
        if lines is None:
            raise StrangeReply(f"GET {path}", "is not a watch")
        return Watch(path, lines, self._diagnose)

    def reflector(self, kind: Kind, namespace: str | None, *, labels: str = "", fields: str = "") -> Reflector:
        """For a list that fits one page."""
        path, query = kind.path(namespace), {"labelSelector": labels, "fieldSelector": fields, "limit": _PAGE_SIZE}

        def list_now() -> tuple[list[Object], str]:
            page = self.request("GET", path, query=query)
            items, version = _items(path, page), page["metadata"].get("resourceVersion")
            if _continuation(page) or not version:
                raise HarnessError(f"{path} cannot be watched.")
            return items, version

        return Reflector(list_now, partial(self.watch, kind, namespace, labels=labels, fields=fields))

    def _watched(self, kind: Kind, namespace: str | None, labels: str, fields: str) -> list[Object] | None:
        """Within a wait, the objects as of the change that it has come to."""
        key = (self, kind, namespace, labels, fields)
        source = observer.watched(key, partial(self.reflector, kind, namespace, labels=labels, fields=fields))
        return source.objects() if source else None

    def create(self, kind: Kind, body: Object, *, dry_run: bool = False) -> Object:
        path = kind.path(body["metadata"].get("namespace"))
        options = {"fieldValidation": "Strict"} | ({"dryRun": "All"} if dry_run else {})
        created: Object = self.request("POST", path, body, options)
        return created

    def create_with_warnings(self, kind: Kind, body: Object) -> tuple[Object, list[str]]:
        """Also returns what kubectl would print as warnings."""
        path = kind.path(body["metadata"].get("namespace"))
        headers = {"Content-Type": "application/json"}
        reply = self._accepted("POST", path, {"fieldValidation": "Strict"}, headers, go_json.encode(body))
        self._tell_of("POST", path, created := _decoded("POST", path, reply.content))
        return created, [re.sub(r"\\(.)", r"\1", text) for text in _WARNING.findall(reply.headers.get("warning", ""))]

    def patch(
        self,
        kind: Kind,
        name: str,
        namespace: str | None,
        changes: Object,
        subresource: str = "",
        *,
        strict: bool = False,
    ) -> Object:
        """Unless `strict`, the server drops a field that it does not know."""
        path = kind.path(namespace, name) + (f"/{subresource}" if subresource else "")
        query = {"fieldValidation": "Strict"} if strict else None
        return _decoded(
            "PATCH", path, self.raw("PATCH", path, changes, query, content_type="application/merge-patch+json")
        )

    def delete(self, kind: Kind, name: str, namespace: str | None = None, **options: Unpack[DeleteOptions]) -> None:
        """Delete the object if it is there."""
        try:
            self.raw("DELETE", kind.path(namespace, name), {"propagationPolicy": "Background", **options})
        except ApiError as error:
            if error.status != 404:
                raise

    def open_exec(
        self, namespace: str, pod: str, container: str, command: list[str], *, stdin: bool = False
    ) -> "ExecChannels":
        from dra_conformance.kube.transport import Unreachable

        query = {"container": container, "stdout": True, "stderr": True, "stdin": stdin, "command": command}
        kind = HarnessError
        observer.note_request()
        try:
            reply = self._transport.upgrade(_target(f"{POD.path(namespace, pod)}/exec", query))
        except Unreachable as error:
            said = str(error)
        else:
            if reply.channels:
                return reply.channels
            said = f"{_message(reply)} ({reply.status})"
            kind = HarnessError if reply.status in (401, 403) else exec_errors.error_for(said)
        if failure := self._diagnose():
            raise ClusterDown(f"Cannot run a command in pod {pod}: {failure}")
        raise kind(f"Cannot run a command in pod {pod}: {said}")

    def exec(self, namespace: str, pod: str, container: str, command: list[str]) -> tuple[int, str]:
        """The command's exit code, and its output followed by its error output.

        Raises ContainerNotRunning if the path to the container is sound and nothing is there to run the command.
        """
        from dra_conformance.kube.streams import STATUS, STDERR, STDOUT

        with closing(self.open_exec(namespace, pod, container, command)) as channels:
            give_up = time.monotonic() + Deadline.API_CALL.seconds
            while channels.is_open() and (left := give_up - time.monotonic()) > 0:
                channels.wait(left)
            cut = not channels.is_open()
        output = (channels.take(STDOUT) + channels.take(STDERR)).decode(errors="replace")
        status = _object(channels.take(STATUS)) or {}
        if status.get("status") == "Success":
            return 0, output
        if status.get("reason") == "NonZeroExitCode":
            return int(status["details"]["causes"][0]["message"]), output
        # A kubelet that ends takes its streams along. One that refuses for a container that has just ended may leave
        # the API server with nothing to say.
        if cut and not status.get("message"):
            # An API server that ends cuts the stream too, and then this raises.
            self.raw("GET", "/version")
            raise exec_errors.ContainerNotRunning(f"Cannot run {shlex.join(command)} in pod {pod}: the stream was cut")
        if not status:
            raise exec_errors.CommandDidNotEnd(f"Cannot run {shlex.join(command)} in pod {pod}: it did not end")
        said = status.get("message", "")
        raise exec_errors.error_for(said)(f"Cannot run {shlex.join(command)} in pod {pod}: {said}")


def load_client() -> None:
    """Import the libraries now. That makes loggers, which another thread must not do while pytest walks over them."""
    from kubernetes.client import Configuration

    import dra_conformance.kube.transport  # noqa: F401

    Configuration()


def _target(path: str, query: Mapping[str, object]) -> str:
    words = {name: str(value).lower() if isinstance(value, bool) else value for name, value in query.items()}
    return f"{path}?{urlencode(words, doseq=True, quote_via=quote)}" if query else path


def _object(content: bytes) -> Object | None:
    with suppress(ValueError, RecursionError):
        if isinstance(found := json.loads(content), dict):
            return found
    return None


def _decoded(method: str, path: str, content: bytes) -> Object:
    found = _object(content)
    if found is None:
        raise StrangeReply(f"{method} {path}", f"is not a whole object in JSON: {_excerpt(content)}")
    if not found and method == "GET":
        raise StrangeReply(f"{method} {path}", "is an empty object")
    return found


def _items(path: str, page: Object) -> list[Object]:
    """Anything else must not be taken for a list of nothing."""
    items = [] if page.get("items", False) is None else page.get("items")
    is_list = isinstance(items, list) and all(isinstance(item, dict) for item in items)
    if not (is_list and isinstance(page.get("metadata"), dict)):
        raise StrangeReply(f"GET {path}", "is not a list of objects")
    return list(items or [])


def _continuation(page: Object) -> str:
    metadata = page.get("metadata")
    return str(metadata.get("continue") or "") if isinstance(metadata, dict) else ""


def _identity(item: Object) -> int:
    metadata = item.get("metadata")
    return hash(
        str([metadata.get(key) for key in ("namespace", "name", "uid")] if isinstance(metadata, dict) else item)
    )


def _message(reply: "Reply") -> str:
    if 300 <= reply.status < 400:
        return "a redirect, which is not followed"
    body = _object(reply.content) or {}
    said = str(body["message"]) if "message" in body else _excerpt(reply.content)
    return said if reply.retry_after is None else f"{said} (it still asks to wait {reply.retry_after:g} s)"


def _excerpt(content: bytes) -> str:
    return " ".join(content[:500].decode(errors="replace").split()) or "nothing"
