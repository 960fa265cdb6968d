"""A second instance of the driver beside the first, as in a rolling update."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from dra_conformance.driver.launch.base import Launcher
from dra_conformance.driver.launch.installation import Installation
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.skips import CannotApply, SkipKind
from dra_conformance.waiting import journal
from dra_conformance.waiting.waits import WaitTimeout, wait_for
from node_agent.protocol import Registration

# The Go helper falls back on a hash of the pod's UID, which has 11 characters or more and need have no digit.
_SHORTEST_HASH = 11


def has_socket_of_its_own(registration: Registration, driver: str) -> bool:
    """Whether the socket's name has something of the instance in it, such as its pod's UID."""
    rest = re.sub(r"reg(istration|istrar)?|sock|plugin", "", registration.socket.rpartition("/")[2].replace(driver, ""))
    return bool(re.search("[0-9]", rest)) or len(rest.strip(".-_")) >= _SHORTEST_HASH


@contextmanager
def second_instance(client: NodeClient, installation: Installation) -> Iterator[Registration]:
    """It ends by SIGTERM, after the block."""
    client.require_disruptions()
    first, launcher = installation.registration, installation.launcher_of_copy(client)
    journal.note("faults", "Start a second instance of the driver")
    launcher.install()
    try:
        second = _wait_for_registration(client, launcher, first)
        if second.socket != first.socket:
            yield second
    finally:
        launcher.uninstall(for_good=False)
    if second.socket == first.socket:
        installation.stop(kill=True)
        installation.come_back()
        raise CannotApply(SkipKind.NOT_OFFERED, "a second instance takes over the sockets of the first")


def _wait_for_registration(client: NodeClient, launcher: Launcher, first: Registration) -> Registration:
    def look() -> list[Registration]:
        others = [found for found in client.instances() if found.pid != first.pid]
        if not others and (ended := launcher.exit_report()):
            last_line = launcher.output().strip().rpartition("\n")[2]
            raise CannotApply(SkipKind.NOT_OFFERED, f"a second instance {ended}: {last_line}")
        return others

    try:
        return wait_for("a second instance to register", look, deadline=launcher.registration_deadline)[0]
    except WaitTimeout:
        raise CannotApply(SkipKind.UNVERIFIABLE, "a second instance neither registers nor exits") from None
