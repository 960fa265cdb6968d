"""The way to the API server: the proxy and TLS. Requests and `exec` streams get their sockets here alike."""

import http.client
import ipaddress
import os
import socket
import ssl
from contextlib import ExitStack, suppress
from typing import cast
from urllib.parse import SplitResult, unquote, urlsplit

import certifi
import python_socks
from python_socks.sync import Proxy
from urllib3.util import make_headers
from urllib3.util.ssltransport import SSLTransport

from dra_conformance import scratch
from dra_conformance.errors import UsageError
from dra_conformance.kube.kubeconfig import Access, Cluster, Mistake, is_url, pem

_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}


class Route:
    def __init__(self, access: Access, client_certificate: bytes) -> None:
        self._server, self._name = access.server, access.cluster.tls_server_name
        # proxy-url holds for every server, also one on loopback: that may be the far end of a tunnel.
        written = access.cluster.proxy_url
        self._proxy = urlsplit(written) if written else proxy_from_environment(self._server)
        is_secure = "https" in (self._server.scheme, self._proxy and self._proxy.scheme)
        self._tls = _tls(access.cluster, client_certificate) if is_secure else None

    def __str__(self) -> str:
        return host_of(self._server) + (f" through the proxy {host_of(self._proxy)}" if self._proxy else "")

    @property
    def is_forwarded(self) -> bool:
        """An HTTP proxy is handed a plain request whole, and needs no tunnel for it."""
        return self._server.scheme == "http" and self._proxy is not None and self._proxy.scheme in ("http", "https")

    @property
    def proxy_headers(self) -> dict[str, str]:
        if self._proxy is None or self._proxy.username is None:
            return {}
        login = f"{unquote(self._proxy.username)}:{unquote(self._proxy.password or '')}"
        # The library sends one byte for each character.
        return make_headers(proxy_basic_auth=login.encode().decode("latin-1"))

    def dial(self, seconds: float, *, tunnel: bool) -> socket.socket:
        """Raises OSError."""
        proxy, server = self._proxy, self._server
        with ExitStack() as on_failure:
            if proxy and proxy.scheme.startswith("socks"):
                sock = _through_socks(proxy, server, seconds)
            else:
                sock = socket.create_connection(address_of(proxy or server), seconds)
            on_failure.callback(lambda: sock.close())
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if proxy and proxy.scheme == "https":
                sock = self._secured(sock, proxy)
            if proxy and proxy.scheme.startswith("http") and tunnel:
                self._open_tunnel(sock)
            if server.scheme == "https":
                sock = self._secured(sock, server)
            on_failure.pop_all()
        return sock

    def _secured(self, sock: socket.socket, peer: SplitResult) -> socket.socket:
        """Go holds a proxy to the cluster's authority and server name too."""
        assert self._tls is not None
        name = self._name or peer.hostname
        if isinstance(sock, ssl.SSLSocket):
            return cast(socket.socket, SSLTransport(sock, self._tls, name))
        return self._tls.wrap_socket(sock, server_hostname=name)

    def _open_tunnel(self, sock: socket.socket) -> None:
        host, port = address_of(self._server)
        target = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        headers = "".join(f"{name}: {value}\r\n" for name, value in ({"Host": target} | self.proxy_headers).items())
        sock.sendall(f"CONNECT {target} HTTP/1.1\r\n{headers}\r\n".encode())
        with http.client.HTTPResponse(sock, method="CONNECT") as reply:
            try:
                reply.begin()
            except http.client.HTTPException:
                raise ConnectionError("the proxy does not answer in HTTP") from None
            if reply.status != 200:
                raise ConnectionError(f"the proxy gave {reply.status}")


def address_of(url: SplitResult) -> tuple[str, int]:
    return url.hostname or "", url.port or _PORTS[url.scheme]


def host_of(url: SplitResult) -> str:
    """With its port, and without a login."""
    return url.netloc.rpartition("@")[2]


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def proxy_from_environment(server: SplitResult) -> SplitResult | None:
    """By Go's rules, which differ from Python's."""
    variable, (host, port) = f"{server.scheme.upper()}_PROXY", address_of(server)
    proxy, exceptions = (os.environ.get(name) or os.environ.get(name.lower(), "") for name in (variable, "NO_PROXY"))
    if not proxy or is_loopback(host) or any(_covers(one.strip(), host, port) for one in exceptions.lower().split(",")):
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    if not is_url(proxy, tuple(_PORTS)):
        raise UsageError(f"{variable} is no http://, https:// or socks5:// URL.")
    return urlsplit(proxy)


def _covers(exception: str, host: str, port: int) -> bool:
    if exception == "*":
        return True
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(exception, strict=False)
    with suppress(ValueError):
        named = urlsplit(f"//{exception.removeprefix('*')}")
        if named.hostname and named.port in (None, port) and not named.path:
            return host == named.hostname or host.endswith(f".{named.hostname.removeprefix('.')}")
    return False


def _through_socks(proxy: SplitResult, server: SplitResult, seconds: float) -> socket.socket:
    login = (unquote(part) if part else None for part in (proxy.username, proxy.password))
    client = Proxy(python_socks.ProxyType.SOCKS5, *address_of(proxy), next(login), next(login), rdns=True)
    try:
        return client.connect(*address_of(server), timeout=seconds)
    except python_socks.ProxyError as error:
        raise ConnectionError(f"the proxy said: {error}") from None


def _tls(cluster: Cluster, client_certificate: bytes) -> ssl.SSLContext:
    # Not the default context: from Python 3.13 that refuses authorities that Go accepts, such as older ones of EKS.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.hostname_checks_common_name = False
    authority = pem("certificate-authority", cluster.certificate_authority, cluster.certificate_authority_data)
    if cluster.insecure_skip_tls_verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    elif cluster.certificate_authority or authority:
        try:
            context.load_verify_locations(cadata=authority.decode("ascii", "ignore") or "none")
        except ssl.SSLError:
            raise Mistake("its certificate authority is no certificate in PEM") from None
    else:
        # Python on a Mac does not see the system's authorities.
        context.load_verify_locations(certifi.where())
        context.load_default_certs()
    if client_certificate:
        # The library takes a key only from a file.
        with scratch.folder() as folder:
            (file := folder / "client.pem").write_bytes(client_certificate)
            try:
                context.load_cert_chain(file, password="")
            except ssl.SSLError:
                raise Mistake("its client certificate and key are not a pair in PEM, without a passphrase") from None
    return context
