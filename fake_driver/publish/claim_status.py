"""Writes the script's conditions into the status of claims."""

import logging
import time

from fake_driver.grants import own_results
from node_common.api import NodeApi, NodeApiError, claim_path
from node_common.calls import CallLog
from node_common.script import ClaimCondition, Script

WRITTEN = "WriteClaimStatus"


class ConditionWriter:
    def __init__(self, api: NodeApi, log: CallLog) -> None:
        self._api, self._log = api, log
        self._written: set[ClaimCondition] = set()

    def write_new(self, script: Script) -> None:
        for condition in script.claim_conditions:
            if condition not in self._written:
                try:
                    self._write(script.name, condition)
                except NodeApiError as error:
                    logging.warning("cannot write the claim's status, will try again: %s", error)
                    return
                self._written.add(condition)
                self._log.note(WRITTEN, {"claim": condition.claim, condition.type: condition.status})

    def _write(self, driver: str, condition: ClaimCondition) -> None:
        path = claim_path(condition.namespace, condition.claim)
        claim = self._api.request("GET", path)
        entry = {
            "type": condition.type,
            "status": condition.status,
            "reason": condition.reason,
            "message": "",
            "lastTransitionTime": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        }
        status = claim.setdefault("status", {})
        status["devices"] = [device for device in status.get("devices", []) if device["driver"] != driver] + [
            {"driver": driver, "pool": result["pool"], "device": result["device"], "conditions": [entry]}
            for result in own_results(driver, claim)
        ]
        self._api.request("PUT", f"{path}/status", claim)
