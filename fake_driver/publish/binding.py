"""Sets the binding condition of allocated devices, as the controller that attaches them would."""

import logging
import time

from fake_driver import device_status
from fake_driver.grants import own_results
from fake_driver.hooks import DriverHooks
from fake_driver.shape import ATTACHED
from node_common.api import RESOURCE_API, NodeApiError

_LIST_SECONDS = 0.5


class Binder:
    def __init__(self, hooks: DriverHooks, delay: float) -> None:
        self._api, self._driver, self._hooks, self._delay = hooks.api, hooks.home.name, hooks, delay
        # By the claim's UID and the time of its allocation, as a claim can be allocated anew.
        self._first_seen: dict[tuple[str, str | None], float] = {}
        self._listed_at = 0.0

    def tick(self) -> None:
        if time.monotonic() - self._listed_at >= _LIST_SECONDS:
            self._listed_at = time.monotonic()
            try:
                self._bind()
            except NodeApiError as error:
                logging.warning("cannot set binding conditions, will try again: %s", error)

    def _bind(self) -> None:
        waiting = {
            (claim["metadata"]["uid"], claim["status"]["allocation"].get("allocationTimestamp")): claim
            for claim in self._api.request("GET", f"{RESOURCE_API}/resourceclaims?resourceVersion=0")["items"]
            if any(result["pool"] == self._hooks.pool for result in own_results(self._driver, claim))
            and not device_status.true_since(self._driver, claim, ATTACHED)
            and self._hooks.binds(claim["metadata"]["uid"])
        }
        now = time.monotonic()
        self._first_seen = {key: self._first_seen.get(key, now) for key in waiting}
        for key, claim in waiting.items():
            if now - self._first_seen[key] >= self._delay:
                device_status.set_true(self._api, self._driver, claim, ATTACHED)
