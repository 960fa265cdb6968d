"""The way to the API server: the official client's connections, set up as kubectl would set up its own."""

import os
import socket
import ssl
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

from kubernetes.client import Configuration, rest
from kubernetes.config import load_kube_config_from_dict
from urllib3.util import make_headers

from dra_conformance.errors import UsageError
from dra_conformance.kube import tls
from dra_conformance.kube.credentials import Credential
from dra_conformance.kube.kubeconfig import Access, Cluster, Mistake, host_of, is_loopback, is_url, pem
from dra_conformance.kube.pacing import PacedResponse
from dra_conformance.waiting.deadlines import Deadline

_PORTS = {"http": 80, "https": 443}


class Route:
    """For one credential, since a connection keeps the certificate that it began with."""

    def __init__(self, access: Access, credential: Credential) -> None:
        self.credential, self._server = credential, access.server
        # proxy-url holds for every server, also one on loopback: that may be the far end of a tunnel.
        written = access.cluster.proxy_url
        self._proxy = urlsplit(written) if written else proxy_from_environment(self._server)
        configuration = _configuration(access, credential, self._proxy)
        self.url: str = configuration.host
        self.authorization: str = configuration.api_key.get("BearerToken", "")
        # The layers above this one would encode each body anew, and join the values of a repeated header.
        self.pool = _pool(configuration)
        # An HTTP proxy is handed a plain request whole, and needs no tunnel for it.
        self.is_forwarded = self._server.scheme == "http" and self.pool.proxy is not None

    def __str__(self) -> str:
        return host_of(self._server) + (f" through the proxy {host_of(self._proxy)}" if self._proxy else "")

    def dial(self) -> socket.socket:
        """A connection that leads all the way to the server, for the caller to keep."""
        connection = self.pool._new_conn()
        connection.timeout = Deadline.API_CALL.seconds
        if proxy := self.pool.proxy:
            host, port = _address_of(self._server)
            connection.set_tunnel(host, port, self.pool.proxy_headers, proxy.scheme)
        try:
            connection.connect()
        except BaseException:
            connection.close()
            raise
        opened: socket.socket = connection.sock
        return opened


class _Connection:
    response_class = PacedResponse
    # Only silences urllib3's warning with each request under insecure-skip-tls-verify. kubectl gives none.
    is_verified = property(lambda _: True, lambda *_: None)


def _pool(configuration: Any) -> Any:
    try:
        manager = rest.RESTClientObject(configuration).pool_manager
        # The configuration takes a TLS context for the proxy alone.
        pool = manager.connection_from_url(configuration.host, {"ssl_context": configuration.proxy_ssl_context})
    except ValueError:
        # The error quotes the URL, which may hold a password.
        raise Mistake("its server or its proxy is no valid URL") from None
    pool.ConnectionCls = type("Connection", (_Connection, pool.ConnectionCls), {})
    return pool


def _configuration(access: Access, credential: Credential, proxy: SplitResult | None) -> Any:
    cluster, server = access.cluster, access.server
    # Certificates are left out: the loader would put them into temporary files.
    reached = {
        "server": f"{server.scheme}://{host_of(server)}{server.path}",
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
    }
    chosen = {
        "clusters": [{"name": "chosen", "cluster": reached}],
        "users": [{"name": "chosen", "user": credential.login}],
        "contexts": [{"name": "chosen", "context": {"cluster": "chosen", "user": "chosen"}}],
    }
    configuration = Configuration(proxy="", no_proxy="", connection_pool_maxsize=8)
    load_kube_config_from_dict(chosen, "chosen", configuration)
    # Nothing else ends a watch whose server has vanished.
    configuration.keep_alive = True
    if "https" in (server.scheme, proxy and proxy.scheme):
        # Go holds a proxy to the cluster's authority too.
        configuration.proxy_ssl_context = _tls(cluster, credential.certificate)
    if proxy and proxy.scheme.startswith("socks"):
        # As with Go, it is the proxy that looks up the server's name.
        configuration.proxy = f"socks5h://{proxy.netloc}"
    elif proxy:
        configuration.proxy = f"{proxy.scheme}://{host_of(proxy)}"
        if proxy.username is not None:
            login = unquote(f"{proxy.username}:{proxy.password or ''}", "latin-1")
            configuration.proxy_headers = make_headers(proxy_basic_auth=login)
    return configuration


def _tls(cluster: Cluster, certificate: bytes) -> ssl.SSLContext:
    authority = pem("certificate-authority", cluster.certificate_authority, cluster.certificate_authority_data)
    try:
        context = tls.client_context(authority if cluster.certificate_authority or authority else None)
    except ssl.SSLError:
        raise Mistake("its certificate authority is no certificate in PEM") from None
    if cluster.insecure_skip_tls_verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if certificate:
        try:
            tls.present(context, certificate)
        except ssl.SSLError:
            raise Mistake("its client certificate and key are not a pair in PEM, without a passphrase") from None
    return context


def proxy_from_environment(server: SplitResult) -> SplitResult | None:
    """By Go's rules, which differ from Python's."""
    variable, (host, port) = f"{server.scheme.upper()}_PROXY", _address_of(server)
    proxy, exceptions = (os.environ.get(name) or os.environ.get(name.lower(), "") for name in (variable, "NO_PROXY"))
    if not proxy or is_loopback(host) or any(_covers(one.strip(), host, port) for one in exceptions.lower().split(",")):
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    if not is_url(proxy, ("http", "https", "socks5", "socks5h")):
        raise UsageError(f"{variable} is no http://, https:// or socks5:// URL.")
    return urlsplit(proxy)


def _covers(exception: str, host: str, port: int) -> bool:
    if exception.startswith((".", "*.")):
        # To Go, this is only what lies below the domain.
        return any(name.endswith(exception.removeprefix("*")) for name in (host, f"{host}:{port}"))
    return bool(rest.should_bypass_proxies(f"//[{host}]:{port}" if ":" in host else f"//{host}:{port}", exception))


def _address_of(server: SplitResult) -> tuple[str, int]:
    return server.hostname or "", server.port or _PORTS[server.scheme]
