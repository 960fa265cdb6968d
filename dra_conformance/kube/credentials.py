"""Who a request is from: the kubeconfig's credentials as they are now, and whom they impersonate."""

import base64
import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote

import msgspec

from dra_conformance.kube import credential_plugin
from dra_conformance.kube.kubeconfig import Access, AuthProvider, Mistake, User, is_loopback, pem

# Each check has a client of its own, and a plugin may take seconds.
_issued: dict[bytes, credential_plugin.Issued] = {}
_plugin_lock = threading.Lock()


@dataclass(frozen=True, repr=False)
class Credential:
    # A token, or a username and a password, as in a kubeconfig's user.
    login: dict[str, str] = field(default_factory=dict)
    # The client certificate and its key, in PEM.
    certificate: bytes = b""


class Credentials:
    def __init__(self, access: Access, *, attended: bool) -> None:
        self._access, self._attended = access, attended
        server = access.server
        # kubectl sends none without TLS. On loopback they stay on the machine, so there they are sent.
        self._user = access.user if server.scheme == "https" or is_loopback(server.hostname or "") else User()
        self._written = self._read()
        # As for kubectl, a plugin is the last resort.
        self._plugin = self._user.exec if self._written == Credential() else None
        self._cache_key = msgspec.json.encode([self._plugin, access.cluster.server])

    def current(self) -> Credential:
        if self._plugin is None:
            # A file that is being replaced may be missing or empty for a moment.
            with suppress(Mistake):
                self._written = self._read()
            return self._written
        with _plugin_lock:
            if (issued := _issued.get(self._cache_key)) is None or issued.has_expired:
                issued = credential_plugin.run(self._plugin, self._access.cluster, attended=self._attended)
                _issued[self._cache_key] = issued
        parts = filter(None, [issued.client_certificate_data, issued.client_key_data])
        return Credential(_bearer(issued.token or ""), "\n".join(parts).encode())

    def can_replace(self, refused: Credential) -> bool:
        """Whether there is another to try after a 401."""
        with _plugin_lock:
            _issued.pop(self._cache_key, None)
        return self.current() != refused

    def require_unattended(self) -> None:
        if self._plugin:
            credential_plugin.run(self._plugin, self._access.cluster, attended=False)

    def _read(self) -> Credential:
        user, server = self._user, self._access.server
        if token := _token(user):
            login = _bearer(token)
        elif user.username:
            login = _basic(user.username, user.password)
        else:
            login = _bearer(_id_token(user.auth_provider)) if user.auth_provider else {}
        if server.username is not None:
            # Go lets the login in a URL win over any other.
            login = _basic(unquote(server.username), unquote(server.password or ""))
        if certificate := pem("client-certificate", user.client_certificate, user.client_certificate_data):
            certificate += b"\n" + pem("client-key", user.client_key, user.client_key_data)
        return Credential(login, certificate)


def impersonation(user: User) -> list[tuple[str, str]]:
    """As headers."""
    headers = [("Impersonate-User", user.as_user), ("Impersonate-Uid", user.as_uid)]
    headers = [header for header in headers if header[1]] + [("Impersonate-Group", name) for name in user.as_groups]
    for key, values in user.as_user_extra.items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    if not all(value.isprintable() for _, value in headers):
        raise Mistake("whom it impersonates holds a line break or another character that cannot be sent")
    return headers


def _basic(name: str, password: str) -> dict[str, str]:
    return {"username": as_sent(name), "password": as_sent(password)}


def as_sent(text: str) -> str:
    """HTTP libraries send one byte for each character, and Go reads UTF-8."""
    return text.encode(errors="replace").decode("latin-1")


def _bearer(token: str) -> dict[str, str]:
    # The HTTP library would refuse such a header too, but quote it.
    if not (token.isascii() and token.isprintable()):
        raise Mistake("its token holds a line break or another character that cannot be sent")
    return {"token": token} if token else {}


def _token(user: User) -> str:
    if not user.token_file:
        return user.token
    try:
        token, why = Path(user.token_file).read_text("utf-8", "replace").strip(), "it is empty"
    except OSError as error:
        token, why = "", str(error.strerror)
    if not (token or user.token):
        raise Mistake(f"its tokenFile {user.token_file} cannot be read: {why}")
    return token or user.token


def _id_token(provider: AuthProvider) -> str:
    """Renewing it would spend the refresh token, and the new one would have to be written into the user's file."""
    token = provider.config.get("id-token", "")
    with suppress(ValueError, LookupError, TypeError):
        if json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["exp"] > time.time():
            return token
    raise Mistake("the id-token of its auth-provider is missing or has expired. Any kubectl command renews it")
