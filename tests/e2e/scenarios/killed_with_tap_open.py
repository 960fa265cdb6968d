"""Opens the tap, with a pod stuck behind it, and waits to be killed."""

import os
import signal
from pathlib import Path

from dra_conformance import Needs, check


@check("KILL-001", "Holds the tap open", needs=Needs(touches_driver=True))
def test_hold_the_tap(subject, workloads):
    tap = subject.tap()
    rule = tap.interfere("drop-reply", times=None)
    subject.pod()
    tap.wait_until_fired(rule)

    ready = Path(os.environ["READY_FILE"])
    ready.with_suffix(".draft").write_text(workloads.namespace)
    ready.with_suffix(".draft").rename(ready)
    signal.pause()
