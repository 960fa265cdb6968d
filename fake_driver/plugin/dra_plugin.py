"""The DRA driver's process: serves the kubelet and follows the script until told to stop."""

import logging
import threading
import time
from collections.abc import Callable

from fake_driver.hooks import DriverHooks
from fake_driver.plugin.dra_service import DraService
from fake_driver.plugin.endpoint import Endpoint
from fake_driver.plugin.health_service import HealthService
from fake_driver.plugin.registration import RegistrationService
from fake_driver.publish.claim_status import ConditionWriter
from fake_driver.publish.slices import SlicePublisher
from fake_driver.state.ledger import Ledger
from node_common import ticks
from node_common.api import NodeApiError
from node_common.calls import CallLog
from node_common.home import StandaloneHome

_REPUBLISH_SECONDS = 1


def run(hooks: DriverHooks, stopping: threading.Event, on_tick: Callable[[], None] = lambda: None) -> None:
    home, api, log = hooks.home, hooks.api, CallLog(hooks.home.calls_file)
    hooks.on_start()
    # One that follows a script does only what the kubelet tells it to.
    if hooks.drops_deleted_claims and isinstance(home, StandaloneHome):
        Ledger(hooks).drop_deleted_claims()
    endpoint = Endpoint(home.dra_socket, {**DraService(hooks, log).services(), **HealthService(hooks, log).services()})
    registration, publisher = RegistrationService(hooks, log), SlicePublisher(hooks, log)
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
            except NodeApiError as error:
                logging.warning("cannot publish the slice, will try again: %s", error)
                hooks.on_failure_to_publish()
        conditions.write_new(script)
        on_tick()
        hooks.on_tick()
        ticks.wait()
    registration.offer(False)
    endpoint.offer("absent")
    hooks.on_stop()
