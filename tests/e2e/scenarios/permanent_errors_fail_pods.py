"""Runs beside a kubelet, with its arguments and credentials, and fails each pod whose prepare had a permanent error.

That is what KEP-5322 asks of the kubelet itself. The real one then ends the retries, as for any pod that has ended.
"""

import os
import sys
import time
from contextlib import suppress

from node_common.api import NodeApi, NodeApiError, claim_path
from node_common.calls import read_calls
from node_common.home import HOMES


def permanently_failed_claims():
    for log in HOMES.glob("*/calls.jsonl"):
        yield from (claim for call in read_calls(log) for claim in call.claims if claim.permanent)


def fail_pods_of(api, claim):
    for user in api.request("GET", claim_path(claim.namespace, claim.name))["status"]["reservedFor"]:
        path = f"/api/v1/namespaces/{claim.namespace}/pods/{user['name']}"
        pod = api.request("GET", path)
        pod["status"] |= {"phase": "Failed", "message": claim.error}
        api.request("PUT", f"{path}/status", pod)


def main():
    os.environ["KUBECONFIG"] = next(flag for flag in sys.argv if flag.startswith("--kubeconfig=")).partition("=")[2]
    api, done = NodeApi(), set()
    while True:
        with suppress(NodeApiError):
            for claim in permanently_failed_claims():
                if claim.uid not in done:
                    fail_pods_of(api, claim)
                    done.add(claim.uid)
        time.sleep(0.1)


main()
