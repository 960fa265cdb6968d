"""Kubeconfigs of every kind, with what each makes a loopback server see. kubectl and our client are held to it."""

import base64
import json
import os
import select
import socket
import ssl
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import unquote

import yaml

from dra_conformance.cluster.pki import Authority

V1 = "client.authentication.k8s.io/v1"
REFUSED = "refused"


def b64(content):
    return base64.b64encode(content if isinstance(content, bytes) else content.encode()).decode()


class Recorder(BaseHTTPRequestHandler):
    """Notes who asks. It refuses `exec`, and any token in `server.revoked`."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        headers = [(unquote(name).lower(), value.encode("latin-1").decode()) for name, value in self.headers.items()]
        seen = {
            name: [value for other, value in headers if other == name]
            for name, _ in headers
            if name.startswith(("impersonate-", "authorization"))
        }
        if certificate := self.connection.getpeercert():
            seen["certificate"] = certificate["subject"][-1][0][1]
        if prefix := self.path.partition("/api")[0]:
            seen["prefix"] = prefix
        self.server.seen.append(seen | self.server.proxied)
        status = 401 if self.headers["Authorization"] in self.server.revoked else 403 if "/exec" in self.path else 200
        self.send_response(status)
        self.send_header("Content-Length", "8")
        self.end_headers()
        self.wfile.write(b'{"a": 1}')

    def log_message(self, *_):
        pass


class Proxy(BaseRequestHandler):
    """Speaks CONNECT and SOCKS5, and leads to the lab's server whatever it is asked for."""

    def handle(self):
        first, server = self.request.recv(4096), self.server.lab.server
        if first.startswith(b"CONNECT"):
            lines = [line.split(b": ") for line in first.splitlines()[1:] if line]
            login = next((value for name, value in lines if name.lower() == b"proxy-authorization"), b"")
            login, agreed = base64.b64decode(login[6:]).decode(), b"HTTP/1.1 200 OK\r\n\r\n"
        else:
            login, agreed = self._socks_login(first), b"\5\0\0\1" + bytes(6)
            self.request.recv(4096)
        server.proxied = {"proxy": login}
        self.request.sendall(agreed)
        with socket.create_connection(server.server_address) as onward, suppress(OSError):
            other = {self.request: onward, onward: self.request}
            while content := (ready := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                other[ready].sendall(content)

    def _socks_login(self, greeting):
        self.request.sendall(b"\5\2" if 2 in greeting[2:] else b"\5\0")
        if 2 not in greeting[2:]:
            return ""
        login = self.request.recv(4096)
        self.request.sendall(b"\1\0")
        return f"{login[2 : 2 + login[1]].decode()}:{login[3 + login[1] :].decode()}"


class Lab:
    def __init__(self, folder, stack):
        self.folder, self._stack = folder, stack
        self.authority = Authority(folder)
        for user in ("anna", "bert"):
            self.authority.issue(user, user)
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(*self.authority.issue("server", "server", hosts=("127.0.0.1", "api.example")))
        self._tls.load_verify_locations(self.authority.certificate)
        self._tls.verify_mode = ssl.CERT_OPTIONAL
        self.server = self._serve(ThreadingHTTPServer, Recorder, secure=True)
        self.server.seen, self.server.proxied, self.server.revoked = [], {}, set()
        self.url = f"https://127.0.0.1:{self.server.server_port}"

    def proxy(self, scheme, login=""):
        port = self._serve(ThreadingTCPServer, Proxy, secure=scheme == "https").server_address[1]
        return f"{scheme}://{login}127.0.0.1:{port}"

    def file(self, name, content):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    def data(self, name):
        return b64((self.folder / name).read_bytes())

    def content(self, user=None, **cluster):
        fields = {"server": self.url, "certificate-authority": "ca.crt"}
        fields |= {name.replace("_", "-"): value for name, value in cluster.items()}
        return {
            "current-context": "it",
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
            "clusters": [{"name": "it", "cluster": fields}],
            "users": [{"name": "it", "user": {"token": "t"} if user is None else user}],
        }

    def config(self, user=None, **cluster):
        return self.files(self.content(user, **cluster))

    def files(self, *contents):
        """As a value of $KUBECONFIG. None is a file that does not exist."""
        for number, content in enumerate(contents):
            if content is not None:
                self.file(f"config-{number}", yaml.safe_dump(content) if isinstance(content, dict) else content)
        return os.pathsep.join(str(self.folder / f"config-{number}") for number in range(len(contents)))

    def plugin(self, status, before="", **fields):
        """`status` is a Python expression, which can use `info`, the plugin's input."""
        lines = [f"#!{sys.executable} -S", "import json, os, sys", before]
        lines.append("info = json.loads(os.environ['KUBERNETES_EXEC_INFO'])")
        lines.append(f"print(json.dumps({{'kind': 'ExecCredential', 'apiVersion': {V1!r}, 'status': {status}}}))")
        (self.folder / self.file("bin/plugin", "\n".join(lines))).chmod(0o755)
        return {"exec": {"apiVersion": V1, "command": "./bin/plugin", "interactiveMode": "IfAvailable"} | fields}

    def pair(self, user):
        """As a plugin gives it."""
        certificate, key = ((self.folder / f"{user}.{part}").read_text() for part in ("crt", "key"))
        return {"clientCertificateData": certificate, "clientKeyData": key}

    def _serve(self, kind, handler, secure):
        server = self._stack.enter_context(kind(("127.0.0.1", 0), handler))
        server.lab, server.daemon_threads, server.handle_error = self, True, lambda *_: None
        if secure:
            server.socket = self._tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        self._stack.callback(server.shutdown)
        return server


@contextmanager
def lab_in(folder):
    with ExitStack() as stack:
        yield Lab(folder, stack)


def bearer(token="t"):
    return {"authorization": [f"Bearer {token}"]}


def id_token(expiry):
    return f"e30.{b64(json.dumps({'exp': expiry})).rstrip('=')}.x"


def oidc(expiry):
    config = {"id-token": id_token(expiry), "idp-issuer-url": "https://127.0.0.1", "client-id": "me"}
    return {"auth-provider": {"name": "oidc", "config": config}}


def other_authority(lab):
    (lab.folder / "other").mkdir()
    return str(Authority(lab.folder / "other").certificate)


def only(content, *parts):
    return {part: content[part] for part in parts}


ANNA = {"client-certificate": "anna.crt", "client-key": "anna.key"}
AS = {"as": "zoë", "as-uid": "7", "as-groups": ["a", "b, c"], "as-user-extra": {"example.com/scope": ["read", "write"]}}
SEEN_AS = {"impersonate-user": ["zoë"], "impersonate-uid": ["7"], "impersonate-group": ["a", "b, c"]}
SEEN_AS["impersonate-extra-example.com/scope"] = ["read", "write"]
BASIC = {"authorization": [f"Basic {b64('me:pw')}"]}
EXTENSION = [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "lab"}}]

CASES = {
    "token": (lambda lab: lab.config(), bearer()),
    "tokenFile with a newline": (lambda lab: lab.config({"tokenFile": lab.file("t", "f\r\n")}), bearer("f")),
    "tokenFile before token": (lambda lab: lab.config({"token": "t", "tokenFile": lab.file("t", "f")}), bearer("f")),
    "token if tokenFile is missing": (lambda lab: lab.config({"token": "t", "tokenFile": "none"}), bearer()),
    "missing tokenFile": (lambda lab: lab.config({"tokenFile": "none"}), REFUSED),
    "basic": (lambda lab: lab.config({"username": "me", "password": "pw"}), BASIC),
    "basic and token": (lambda lab: lab.config({"username": "me", "password": "pw", "token": "t"}), REFUSED),
    "login in the URL": (lambda lab: lab.config(server=lab.url.replace("//", "//me:pw@")), BASIC),
    "certificate files": (lambda lab: lab.config(ANNA), {"certificate": "anna"}),
    "certificate data and token": (
        lambda lab: lab.config(
            {"client-certificate-data": lab.data("anna.crt"), "client-key-data": lab.data("anna.key"), "token": "t"}
        ),
        bearer() | {"certificate": "anna"},
    ),
    "certificate twice": (lambda lab: lab.config(ANNA | {"client-certificate-data": lab.data("bert.crt")}), REFUSED),
    "certificate without key": (lambda lab: lab.config({"client-certificate": "anna.crt"}), REFUSED),
    "another's key": (lambda lab: lab.config(ANNA | {"client-key": "bert.key"}), REFUSED),
    "impersonation": (lambda lab: lab.config({"token": "t"} | AS), bearer() | SEEN_AS),
    "groups without a user": (lambda lab: lab.config({"token": "t", "as-groups": ["a"]}), REFUSED),
    "a number as the user": (lambda lab: lab.config({"token": "t", "as": 7}), REFUSED),
    "a header in the user": (lambda lab: lab.config({"token": "t", "as": "a\r\nImpersonate-Group: b"}), REFUSED),
    "empty and unknown fields": (lambda lab: lab.config({"token": "t", "as": "", "exec": None, "x": 1}), bearer()),
    "server with a path": (lambda lab: lab.config(server=f"{lab.url}/k8s/c-1/"), bearer() | {"prefix": "/k8s/c-1"}),
    "authority data": (
        lambda lab: lab.config(certificate_authority=None, certificate_authority_data=lab.data("ca.crt")),
        bearer(),
    ),
    "authority twice": (lambda lab: lab.config(certificate_authority_data=lab.data("ca.crt")), REFUSED),
    "another authority": (lambda lab: lab.config(certificate_authority=other_authority(lab)), REFUSED),
    "no authority": (lambda lab: lab.config(certificate_authority=None), REFUSED),
    "authority that is none": (lambda lab: lab.config(certificate_authority=lab.file("x", "text")), REFUSED),
    "insecure": (lambda lab: lab.config(certificate_authority=None, insecure_skip_tls_verify=True), bearer()),
    "insecure as text": (lambda lab: lab.config(certificate_authority=None, insecure_skip_tls_verify="no"), REFUSED),
    "insecure with an authority": (lambda lab: lab.config(insecure_skip_tls_verify=True), REFUSED),
    "tls-server-name": (lambda lab: lab.config(tls_server_name="api.example"), bearer()),
    "wrong tls-server-name": (lambda lab: lab.config(tls_server_name="server"), REFUSED),
    **{
        f"{scheme} proxy {login}": (
            lambda lab, scheme=scheme, login=login: lab.config(proxy_url=lab.proxy(scheme, login)),
            bearer() | {"proxy": unquote(login[:-1])},
        )
        for scheme in ("http", "https", "socks5")
        for login in ("", "me:p%40w@")
    },
    "socks4 proxy": (lambda lab: lab.config(proxy_url=lab.proxy("socks4")), REFUSED),
    "plugin": (
        lambda lab: lab.config(
            lab.plugin("{'token': os.environ['A'] + sys.argv[1]}", args=["2"], env=[{"name": "A", "value": "1"}])
        ),
        bearer("12"),
    ),
    "plugin with cluster info": (
        lambda lab: lab.config(
            lab.plugin("{'token': info['spec']['cluster']['config']['audience']}", provideClusterInfo=True),
            extensions=EXTENSION,
        ),
        bearer("lab"),
    ),
    "plugin's certificate": (lambda lab: lab.config(lab.plugin(repr(lab.pair("bert")))), {"certificate": "bert"}),
    "plugin and impersonation": (lambda lab: lab.config(lab.plugin("{'token': 't'}") | AS), bearer() | SEEN_AS),
    "token before plugin": (lambda lab: lab.config(lab.plugin("{'token': 'p'}") | {"token": "t"}), bearer()),
    "certificate before plugin": (lambda lab: lab.config(lab.plugin("{'token': 'p'}") | ANNA), {"certificate": "anna"}),
    "plugin that fails": (lambda lab: lab.config(lab.plugin("1 / 0")), REFUSED),
    "plugin that gives nothing": (lambda lab: lab.config(lab.plugin("{}")), REFUSED),
    "plugin that is missing": (lambda lab: lab.config(lab.plugin("{}", command="./none")), REFUSED),
    "plugin of another version": (
        lambda lab: lab.config(lab.plugin("{'token': 'p'}", apiVersion=f"{V1}beta1")),
        REFUSED,
    ),
    "plugin without its terminal": (
        lambda lab: lab.config(lab.plugin("{'token': 'p'}", interactiveMode="Always")),
        REFUSED,
    ),
    "oidc": (lambda lab: lab.config(oidc(4_000_000_000)), bearer(id_token(4_000_000_000))),
    "expired oidc": (lambda lab: lab.config(oidc(1)), REFUSED),
    "gcp": (lambda lab: lab.config({"auth-provider": {"name": "gcp", "config": {"access-token": "t"}}}), REFUSED),
    "first file wins": (
        lambda lab: lab.files(None, "", only(lab.content({"token": "1"}), "users"), lab.content({"token": "2"} | AS)),
        bearer("1"),
    ),
    "first current-context wins": (
        lambda lab: lab.files({"current-context": ""}, lab.content(), {"current-context": "other"}),
        bearer(),
    ),
    "paths go by their own file": (
        lambda lab: os.pathsep.join(
            [
                str(lab.folder / lab.file("sub/c", json.dumps(only(lab.content({"tokenFile": "t"}), "users")))),
                lab.file("sub/t", "below") and lab.file("t", "above") and lab.config(),
            ]
        ),
        bearer("below"),
    ),
    "two users of one name": (lambda lab: lab.files(lab.content() | {"users": lab.content()["users"] * 2}), REFUSED),
    "JSON with tabs": (lambda lab: lab.files(json.dumps(lab.content(), indent="\t")), bearer()),
    "saved on Windows": (
        lambda lab: lab.files(yaml.safe_dump(lab.content()).replace("\n", "\r\n").encode("utf-16")),
        bearer(),
    ),
}
