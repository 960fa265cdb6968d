"""What admission webhooks and policies make of a request."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from dra_conformance.kube.api import ApiError
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import WaitTimeout, wait_for

T = TypeVar("T")


def is_denial(error: ApiError) -> bool:
    return " denied the request" in str(error) or " denied request" in str(error)


def once_webhooks_answer(request: Callable[[], T]) -> T:
    """A webhook is out of reach for a while after its pod or its node restarts. Nothing is stored meanwhile."""

    def attempt() -> list[T]:
        try:
            return [request()]
        except ApiError as error:
            if "failed calling webhook" not in str(error):
                raise
            return []

    if replies := attempt():
        return replies[0]
    with suppress(WaitTimeout):
        return wait_for("an admission webhook to answer", attempt, deadline=Deadline.DRIVER_START)[0]
    return request()
