"""Runs a kubeconfig's `exec` plugin, by client-go's protocol.

The official client's runner has no time limit, hides a prompt when the output is piped, and logs what a plugin that
fails has said. Its loader then goes on as an anonymous user.
"""

import base64
import json
import os
import subprocess
import sys
import tempfile
import time
from datetime import datetime
from typing import IO

import msgspec

from dra_conformance.errors import HarnessError
from dra_conformance.kube import go_yaml
from dra_conformance.kube.kubeconfig import Cluster, Plugin, pem
from dra_conformance.waiting.deadlines import Deadline

_EXTENSION = "client.authentication.k8s.io/exec"
_POLL_SECONDS = 2


class PluginFailed(HarnessError):
    def __init__(self, plugin: Plugin, why: str) -> None:
        super().__init__(f"The kubeconfig's credential plugin failed: {os.path.basename(plugin.command)} {why}")


class Issued(msgspec.Struct, rename="camel"):
    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: datetime | None = None

    @property
    def has_expired(self) -> bool:
        return self.expiration_timestamp is not None and self.expiration_timestamp.timestamp() <= time.time()


class _Reply(msgspec.Struct, rename="camel"):
    api_version: str
    status: Issued


def run(plugin: Plugin, cluster: Cluster, *, attended: bool) -> Issued:
    """Unless `attended`, the plugin can neither ask nor tell anything."""
    interactive = attended and plugin.interactive_mode != "Never" and os.isatty(0)
    if plugin.interactive_mode == "Always" and not interactive:
        raise PluginFailed(plugin, "has interactiveMode Always, and there is no terminal for it.")
    spec = {"interactive": interactive} | ({"cluster": _described(cluster)} if plugin.provide_cluster_info else {})
    request = json.dumps({"kind": "ExecCredential", "apiVersion": plugin.api_version, "spec": spec}, default=str)
    environment = os.environ | {one.name: one.value for one in plugin.env} | {"KUBERNETES_EXEC_INFO": request}
    output = _output(plugin, environment, attended=attended, interactive=interactive)
    try:
        reply = msgspec.convert(go_yaml.load(output), _Reply)
    except (msgspec.MsgspecError, ValueError, RecursionError):
        raise PluginFailed(plugin, "printed no ExecCredential with a status.") from None
    issued = reply.status
    if reply.api_version != plugin.api_version:
        raise PluginFailed(plugin, f"did not answer in {plugin.api_version}.")
    if bool(issued.client_certificate_data) != bool(issued.client_key_data) or not (
        issued.token or issued.client_key_data
    ):
        raise PluginFailed(plugin, "gave neither a token nor a certificate with its key.")
    return issued


def _output(plugin: Plugin, environment: dict[str, str], *, attended: bool, interactive: bool) -> bytes:
    # What a failing plugin says may hold credentials. A terminal gets all of it, and a log only what may be a prompt.
    with tempfile.NamedTemporaryFile() as errors, open(errors.name, "rb") as unshown:
        try:
            process = subprocess.Popen(
                [plugin.command, *plugin.args],
                env=environment,
                stdin=None if interactive else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=None if interactive or (attended and os.isatty(2)) else errors,
            )
        except (OSError, ValueError) as error:
            why = getattr(error, "strerror", "its arguments are not valid")
            raise PluginFailed(plugin, f"cannot be run: {why}. {plugin.install_hint}".strip()) from None
        give_up = time.monotonic() + Deadline.CREDENTIAL.seconds
        with process:
            try:
                while (output := _ended(process)) is None:
                    _show(unshown, attended)
                    if not interactive and time.monotonic() > give_up:
                        raise PluginFailed(plugin, f"did not end within {Deadline.CREDENTIAL}.")
            finally:
                process.kill()
        if process.returncode:
            raise PluginFailed(plugin, f"exited with {process.returncode}. At a terminal it shows why.")
        _show(unshown, attended)
    return output


def _ended(process: subprocess.Popen[bytes]) -> bytes | None:
    try:
        return process.communicate(timeout=_POLL_SECONDS)[0]
    except subprocess.TimeoutExpired:
        return None


def _show(unshown: IO[bytes], attended: bool) -> None:
    if attended:
        print(unshown.read().decode(errors="replace"), end="", file=sys.stderr, flush=True)


def _described(cluster: Cluster) -> dict[str, object]:
    authority = pem("certificate-authority", cluster.certificate_authority, cluster.certificate_authority_data)
    fields = {
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": base64.b64encode(authority).decode(),
        "proxy-url": cluster.proxy_url,
        "disable-compression": cluster.disable_compression,
    }
    config = next((one.extension for one in cluster.extensions if one.name == _EXTENSION), None)
    return {name: value for name, value in fields.items() if value} | {"config": config}
