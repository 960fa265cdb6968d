"""Picks from a kubeconfig the cluster and user that kubectl would, and refuses what kubectl refuses.

The official loader does neither: it lets the last file's context win, takes a missing user for an anonymous one and
"no" for true, and quotes credentials in its errors. It gets only what has passed here.
"""

import base64
import ipaddress
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar
from urllib.parse import SplitResult, urlsplit

import msgspec

from dra_conformance.errors import UsageError
from dra_conformance.kube import go_yaml
from dra_conformance.text import suggestion

T = TypeVar("T")

_PLUGIN_VERSIONS = ("client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1")
_PATH_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


class Mistake(Exception):
    pass


class _Named(msgspec.Struct):
    name: str
    value: str = ""
    extension: Any = None


class Plugin(msgspec.Struct, rename="camel"):
    command: str
    api_version: str
    args: list[str] = []
    env: list[_Named] = []
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: Literal["Never", "IfAvailable", "Always"] = "IfAvailable"


class AuthProvider(msgspec.Struct):
    name: str
    config: dict[str, str] = {}


class User(msgspec.Struct, rename="kebab"):
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    token: str = ""
    token_file: str = msgspec.field(default="", name="tokenFile")
    username: str = ""
    password: str = ""
    as_user: str = msgspec.field(default="", name="as")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}
    exec: Plugin | None = None
    auth_provider: AuthProvider | None = None


class Cluster(msgspec.Struct, rename="kebab"):
    server: str
    tls_server_name: str = ""
    insecure_skip_tls_verify: bool = False
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: list[_Named] = []


class _Context(msgspec.Struct):
    cluster: str
    user: str = ""


@dataclass(frozen=True, repr=False)
class Access:
    """One context's cluster and user. Their paths are absolute."""

    cluster: Cluster
    user: User
    context: str

    def __str__(self) -> str:
        """A server's URL may have a password in it."""
        server = self.server
        return f"context {self.context}, server {server.scheme}://{host_of(server)}{server.path}"

    @property
    def server(self) -> SplitResult:
        return urlsplit(self.cluster.server)


def files_of(kubeconfig: Path) -> list[Path]:
    """One file, or a list of them as in $KUBECONFIG."""
    names = [str(kubeconfig)] if os.path.exists(kubeconfig) else str(kubeconfig).split(os.pathsep)
    return [Path(name).absolute() for name in names if name]


def absolute(kubeconfig: Path) -> Path:
    return Path(os.pathsep.join(map(str, files_of(kubeconfig))))


def load(kubeconfig: Path, context: str | None) -> Access:
    if context is not None and not context.strip():
        raise UsageError("--context is empty. Leave it out to use the kubeconfig's current context.")
    files = [file for file in files_of(kubeconfig) if os.path.exists(file)]
    if not files:
        raise UsageError(f"The kubeconfig {kubeconfig} does not exist.")
    entries: dict[str, dict[str, object]] = {"cluster": {}, "user": {}, "context": {}}
    try:
        for file in files:
            content = _read(file)
            # The first file that sets something wins, and an entry is never pieced together from two.
            context = context or _typed(content.get("current-context", ""), str, "current-context")
            for kind, known in entries.items():
                entries[kind] = _entries(content, kind, file.parent) | known
        if not context:
            raise Mistake("it has no current-context. Name one with --context")
        chosen = _entry(entries, "context", context, _Context)
        user = _entry(entries, "user", chosen.user, User) if chosen.user else User()
        access = Access(_entry(entries, "cluster", chosen.cluster, Cluster), user, context)
        _check_cluster(access.cluster)
        _check_user(access.user)
    except Mistake as mistake:
        raise UsageError(f"Cannot use the kubeconfig {kubeconfig}: {mistake}.") from None
    return access


def pem(field: str, file: str, data: str) -> bytes:
    """Of a field that has a twin for the content, such as client-key and client-key-data."""
    try:
        return Path(file).read_bytes() if file else base64.b64decode("".join(data.split()), validate=True)
    except OSError as error:
        raise Mistake(f"its {field} cannot be read: {error.strerror}") from None
    except ValueError:
        raise Mistake(f"its {field}{'' if file else '-data'} is not valid") from None


def _read(file: Path) -> dict[str, Any]:
    try:
        document = _without_empty(go_yaml.load(file.read_bytes()) or {})
    except OSError as error:
        raise UsageError(f"Cannot read the kubeconfig {file}: {error.strerror}.") from None
    except go_yaml.Mistake as mistake:
        raise UsageError(f"Cannot read the kubeconfig {file}, at line {mistake.line}: {mistake}") from None
    if not isinstance(document, dict) or document.get("kind", "Config") != "Config":
        raise Mistake(f"{file.name} is no kubeconfig")
    if document.get("apiVersion", "v1") != "v1":
        raise Mistake("its apiVersion is not v1")
    return document


def _without_empty(value: Any) -> Any:
    """To Go, null and the empty string are the same as no field."""
    if isinstance(value, dict):
        return {key: _without_empty(inner) for key, inner in value.items() if inner not in (None, "")}
    return list(map(_without_empty, value)) if isinstance(value, list) else value


def _entries(content: dict[str, Any], kind: str, folder: Path) -> dict[str, object]:
    found: dict[str, object] = {}
    for entry in _typed(content.get(f"{kind}s", []), list[dict[str, Any]], f"{kind}s"):
        name = _typed(entry.get("name", ""), str, f"the name of a {kind}")
        if name in found:
            raise Mistake(f"two {kind}s are named {name!r}")
        fields = _typed(entry.get(kind, {}), dict[str, Any], f"{kind} {name!r}")
        fields |= {key: str(folder / fields[key]) for key in _PATH_FIELDS if isinstance(fields.get(key), str)}
        if isinstance(plugin := fields.get("exec"), dict) and "/" in str(plugin.get("command")):
            fields["exec"] = plugin | {"command": str(folder / str(plugin["command"]))}
        found[name] = fields
    return found


def _entry(entries: dict[str, dict[str, object]], kind: str, name: str, shape: type[T]) -> T:
    if name not in entries[kind]:
        raise Mistake(f"it has no {kind} {name!r}.{suggestion(name, entries[kind])}".rstrip("."))
    return _typed(entries[kind][name], shape, f"{kind} {name!r}")


def _typed(value: object, shape: type[T], what: str) -> T:
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        raise Mistake(f"{what}: {error}") from None


def _check_cluster(cluster: Cluster) -> None:
    if not is_url(cluster.server, ("https", "http")):
        raise Mistake("its server is no URL such as https://host:6443")
    if cluster.proxy_url and not is_url(cluster.proxy_url, ("http", "https", "socks5")):
        raise Mistake("its proxy-url is no http://, https:// or socks5:// URL")
    authorities = list(filter(None, [cluster.certificate_authority, cluster.certificate_authority_data]))
    if len(authorities) > 1:
        raise Mistake("it has both certificate-authority and certificate-authority-data")
    if authorities and cluster.insecure_skip_tls_verify:
        raise Mistake("it has both a certificate authority and insecure-skip-tls-verify")


def is_url(text: str, schemes: tuple[str, ...]) -> bool:
    try:
        url = urlsplit(text)
        is_sendable = text.isascii() and text.isprintable() and " " not in text
        return is_sendable and url.scheme in schemes and bool((url.hostname or "").encode("idna")) and url.port != 0
    except ValueError:
        return False


def host_of(url: SplitResult) -> str:
    """With its port, and without a login."""
    return url.netloc.rpartition("@")[2]


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def _check_user(user: User) -> None:
    conflicts = {
        "client-certificate and client-certificate-data": user.client_certificate and user.client_certificate_data,
        "client-key and client-key-data": user.client_key and user.client_key_data,
        "a token and a username or password": (user.token or user.token_file) and (user.username or user.password),
        "exec and auth-provider": user.exec and user.auth_provider,
    }
    if both := next((names for names, found in conflicts.items() if found), None):
        raise Mistake(f"its user has both {both}")
    if (user.client_certificate or user.client_certificate_data) and not (user.client_key or user.client_key_data):
        raise Mistake("its user has a client certificate and no client-key")
    if (user.as_uid or user.as_groups or user.as_user_extra) and not user.as_user:
        raise Mistake("as-uid, as-groups and as-user-extra need `as`")
    if user.exec and user.exec.api_version not in _PLUGIN_VERSIONS:
        raise Mistake(f"the apiVersion of its credential plugin is not {' or '.join(_PLUGIN_VERSIONS)}")
    if user.auth_provider and user.auth_provider.name != "oidc":
        raise Mistake(f"kubectl has no auth-provider {user.auth_provider.name!r}. Use a credential plugin")
