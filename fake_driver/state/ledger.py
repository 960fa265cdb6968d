"""Which claims are prepared, kept in a checkpoint, and the work of preparing and unpreparing them."""

import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from typing import Any

from fake_driver import identifiers
from fake_driver.grants import choose, own_results
from fake_driver.hardware import Work
from fake_driver.hooks import DriverHooks
from fake_driver.shape import is_virtual_function
from fake_driver.state import cdi, metadata, settings_files
from node_common.api import NodeApiError, claim_path
from node_common.checkpoint import Grant, PreparedClaim, Refusal, read_checkpoint, write_checkpoint
from node_common.script import Script

CDI_WRITE = "write the CDI spec"
_GIVE_UP_SECONDS = 0.01


@contextmanager
def _step(what: str) -> Iterator[None]:
    try:
        yield
    except (OSError, NodeApiError) as error:
        raise Refusal(f"cannot {what}: {error}") from error


class Ledger:
    def __init__(self, hooks: DriverHooks) -> None:
        self._home, self._hooks, self._shape = hooks.home, hooks, hooks.shape
        self._lock = threading.Lock()

    def devices_of(self, uid: str) -> list[str]:
        with suppress(Refusal, KeyError):
            return [grant.device for grant in read_checkpoint(self._home)[uid].grants]
        return []

    def prepare(self, claim: Any, script: Script) -> list[Grant]:
        if self._hooks.hardware is None:
            return self._record_and_deliver(claim, script)
        with self._hooks.lock_for_hardware(claim["metadata"]["uid"]):
            grants = self._record_and_deliver(claim, script)
            self._on_hardware(self._hooks.set_up, grants)
            return grants

    def _record_and_deliver(self, claim: Any, script: Script) -> list[Grant]:
        self._hooks.read_claim(claim)
        name, namespace, uid = (claim["metadata"][key] for key in ("name", "namespace", "uid"))
        requests = [result["request"] for result in own_results(script.name, claim)]
        settings = {request: self._hooks.settings(claim, request) for request in requests}
        if not self._hooks.can_deliver():
            raise Refusal("not connected to the runtime's NRI socket")
        with self._lock, self._hooks.lock_out_other_instances():
            self._work_for(0)
            prepared = self._read()
            if uid in prepared:
                # A reboot keeps the checkpoint and loses the CDI spec.
                self._deliver(claim, prepared[uid].grants)
                return prepared[uid].grants
            held = {other: kept.grants for other, kept in prepared.items()}
            grants = self._hooks.book(uid, held, partial(choose, claim, script, self._shape, settings))
            self._work_for(self._shape.prepare_delay)
            pods = [user["uid"] for user in claim["status"].get("reservedFor", [])]
            record = PreparedClaim(name, grants, namespace, pods)
            # Recorded first, so that unprepare can undo whatever a kill leaves half done.
            with _step("write the checkpoint"):
                self._write(prepared | {uid: record})
            try:
                self._deliver(claim, grants)
            except Refusal:
                with _step("roll back"):
                    self._remove_spec(uid)
                    self._write(prepared)
                raise
            return grants

    def unprepare(self, uid: str) -> None:
        with self._hooks.lock_for_hardware(uid) if self._hooks.hardware else nullcontext():
            self._work_for(0)
            self._tear_down(uid)
            with self._lock, self._hooks.lock_out_other_instances():
                self._work_for(0)
                self._undo(uid)

    def drop_deleted_claims(self) -> None:
        """At start. No unprepare may ever come for them. Those that cannot be looked up stay."""
        with self._lock, self._hooks.lock_out_other_instances(), suppress(Refusal, NodeApiError):
            for uid, record in self._read().items():
                found = self._hooks.api.find(claim_path(record.namespace, record.name))
                if not found or found["metadata"]["uid"] != uid:
                    self._tear_down(uid)
                    self._undo(uid)

    def _tear_down(self, uid: str) -> None:
        if self._hooks.hardware and (record := self._read().get(uid)):
            self._on_hardware(self._hooks.tear_down, record.grants)

    def _on_hardware(self, act: Callable[[str, list[Work]], None], grants: list[Grant]) -> None:
        assert self._hooks.hardware is not None
        for grant in grants:
            # One with admin access only watches over the device.
            if grant.exclusive:
                with _step(f"reach {grant.device}"):
                    act(grant.device, self._hooks.hardware.works(grant.device))

    def _undo(self, uid: str) -> None:
        prepared = self._read()
        record = prepared.pop(uid, None)
        if record and self._shape.claim_status:
            with _step("write the claim's status"):
                claim = self._hooks.api.find(claim_path(record.namespace, record.name))
                if claim and claim["metadata"]["uid"] == uid:
                    self._hooks.withdraw_status(claim)
        with _step("remove the CDI spec"):
            self._remove_spec(uid)
        if record:
            with _step("write the checkpoint"):
                self._write(prepared)

    def _work_for(self, seconds: float) -> None:
        """Work for a caller that has gone could land after that caller's next call, and undo it."""
        until = time.monotonic() + seconds
        while self._hooks.caller_is_waiting():
            if time.monotonic() >= until:
                return
            time.sleep(_GIVE_UP_SECONDS)
        raise Refusal("the caller gave up")

    def _deliver(self, claim: Any, grants: list[Grant]) -> None:
        if grants and not self._shape.nri_only:
            delivered = self._hooks.deliver(grants)
            spec = cdi.render(self._home.name, delivered, self._hooks.shape.cdi_version)
            if self._shape.config_in != "env":
                with _step("write the settings"):
                    settings_files.take_over(self._hooks, spec, claim["metadata"]["uid"], delivered)
            if self._shape.metadata or any(is_virtual_function(grant.device) for grant in delivered):
                self._add_metadata(spec, claim, delivered)
            if self._shape.identifiers:
                identifiers.add_variables(spec, delivered, self._home.script())
            if self._hooks.hardware:
                self._hooks.hardware.show(spec, [grant for grant in delivered if grant.exclusive])
            self._hooks.cdi_spec(spec, claim)
            with _step(CDI_WRITE):
                self._hooks.write(self._home.cdi_file(claim["metadata"]["uid"]), json.dumps(spec, indent=1).encode())
        if grants and self._shape.claim_status:
            with _step("write the claim's status"):
                self._hooks.write_status(claim)

    def _add_metadata(self, spec: dict[str, Any], claim: Any, grants: list[Grant]) -> None:
        for request in dict.fromkeys(grant.request for grant in grants):
            with _step("write the device metadata"):
                file = metadata.file_for(self._home, claim["metadata"]["uid"], request)
                self._hooks.write(file, metadata.render(self._home.name, claim, request, grants))
        requests = {grant.cdi_name: grant.request for grant in grants}
        for device in spec["devices"]:
            mount = metadata.mount(self._home, claim, requests[device["name"]])
            device["containerEdits"].setdefault("mounts", []).insert(0, mount)

    def _remove_spec(self, uid: str) -> None:
        for file in (
            self._home.cdi_file(uid),
            *metadata.files_of(self._home, uid),
            *settings_files.of(self._home, uid),
        ):
            self._hooks.remove(file)

    def _read(self) -> dict[str, PreparedClaim]:
        return read_checkpoint(self._home, self._hooks.read)

    def _write(self, prepared: dict[str, PreparedClaim]) -> None:
        write_checkpoint(self._home, prepared, self._hooks.write)
