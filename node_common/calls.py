"""The call log: one JSON line when a call starts and one when it ends, so that a hang or a crash leaves a trace."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec


class ClaimResult(msgspec.Struct):
    uid: str
    name: str
    namespace: str
    devices: list[str] = []
    error: str | None = None
    permanent: bool = False


class Call(msgspec.Struct, omit_defaults=True):
    id: int
    method: str
    started: float
    # None while the call runs, and for ever if the driver died in it.
    ended: float | None = None
    api_version: str | None = None
    # What was left of the caller's deadline when the call arrived.
    time_allowed: float | None = None
    claims: list[ClaimResult] = []
    # Why the call as a whole went wrong.
    error: str | None = None
    faults: list[int] = []
    detail: dict[str, str] = {}

    @property
    def ok(self) -> bool:
        return self.ended is not None and self.error is None and all(claim.error is None for claim in self.claims)

    @property
    def seconds(self) -> float:
        return 0.0 if self.ended is None else self.ended - self.started

    def __str__(self) -> str:
        problems = [self.error, *(claim.error for claim in self.claims)]
        state = "unanswered" if self.ended is None else "; ".join(filter(None, problems)) or "ok"
        subjects = [claim.name for claim in self.claims] + [f"{key}={value}" for key, value in self.detail.items()]
        clock = time.strftime("%H:%M:%S", time.gmtime(self.started)) + f"{self.started % 1:.3f}"[1:]
        return f"{clock} {self.method}({', '.join(subjects)}): {state}"

    __repr__ = __str__


def read_calls(path: Path) -> list[Call]:
    latest: dict[int, Call] = {}
    with suppress(FileNotFoundError):
        for line in path.read_bytes().splitlines():
            # A line may be half written, by a live driver or by one that was killed.
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                call = msgspec.json.decode(line, type=Call)
                latest[call.id] = call
    return sorted(latest.values(), key=lambda call: call.id)


class CallLog:
    def __init__(self, path: Path) -> None:
        earlier = read_calls(path)
        self._last_id = max((call.id for call in earlier), default=0)
        self.faults_fired_earlier = Counter(fault for call in earlier for fault in call.faults)
        self._lock = threading.Lock()
        self._path = path
        self._append(b"")

    @contextmanager
    def during(self, method: str) -> Iterator[Call]:
        with self._lock:
            self._last_id += 1
            call = Call(self._last_id, method, time.time())
        try:
            yield call
        except Exception as error:
            call.error = call.error or repr(error)
            raise
        finally:
            call.ended = time.time()
            self.write(call)

    def note(self, method: str, detail: dict[str, str] | None = None, error: str | None = None) -> None:
        with self.during(method) as call:
            call.detail, call.error = detail or {}, error

    def write(self, call: Call) -> None:
        self._append(msgspec.json.encode(call))

    def _append(self, line: bytes) -> None:
        with self._lock, self._path.open("ab") as file:
            file.write(line + b"\n")
