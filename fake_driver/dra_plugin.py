"""The DRA driver's process: serves the kubelet and follows the script until told to stop."""

import logging
import threading
import time
from collections.abc import Callable

from fake_driver import ticks
from fake_driver.api import ApiError
from fake_driver.calls import CallLog
from fake_driver.claim_status import ConditionWriter
from fake_driver.dra_service import DraService
from fake_driver.endpoint import Endpoint
from fake_driver.health_service import HealthService
from fake_driver.home import StandaloneHome
from fake_driver.hooks import Hooks
from fake_driver.ledger import Ledger
from fake_driver.registration import Registration
from fake_driver.slices import SlicePublisher

_REPUBLISH_SECONDS = 1


def run(hooks: Hooks, stopping: threading.Event, on_tick: Callable[[], None] = lambda: None) -> None:
    home, api, log = hooks.home, hooks.api, CallLog(hooks.home.calls_file)
    hooks.on_start()
    # One that follows a script does only what the kubelet tells it to.
    if hooks.drops_deleted_claims and isinstance(home, StandaloneHome):
        Ledger(hooks).drop_deleted_claims()
    endpoint = Endpoint(home.dra_socket, {**DraService(hooks, log).services(), **HealthService(hooks, log).services()})
    registration, publisher = Registration(hooks, log), SlicePublisher(hooks, log)
    conditions = ConditionWriter(api, log)
    digested, digest, inventory, checked_at = None, "", None, 0.0
    while not stopping.is_set():
        script = home.script()
        endpoint.offer(script.service)
        registration.offer(script.registered)
        if script is not digested:
            digested, digest = script, script.inventory_digest()
        unchanged = digest == inventory
        if not unchanged or time.monotonic() - checked_at > _REPUBLISH_SECONDS:
            inventory, checked_at = digest, time.monotonic()
            try:
                publisher.reconcile(script, routine=unchanged)
            except ApiError as error:
                logging.warning("cannot publish the slice, will try again: %s", error)
                hooks.on_failure_to_publish()
        conditions.write_new(script)
        on_tick()
        hooks.on_tick()
        ticks.wait()
    registration.offer(False)
    endpoint.offer("absent")
    hooks.on_stop()
