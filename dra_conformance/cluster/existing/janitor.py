"""The process beside a run that shows the cluster that the run lives, and removes it however it ends."""

import shlex
import sys
import threading
import time
from pathlib import Path

import msgspec

from dra_conformance.cluster import janitor
from dra_conformance.cluster.existing import removal, runs
from dra_conformance.cluster.state import ClusterFolder, write_private
from dra_conformance.errors import HarnessError
from dra_conformance.kube.api import Api, ApiError
from dra_conformance.waiting.deadlines import set_timeout_scale

_POLL_SECONDS = 0.1


class Charge(msgspec.Struct):
    """What a janitor looks after. The file that holds it goes once the cluster is rid of the run."""

    run_id: str
    kubeconfig: str
    context: str | None
    timeout_scale: float

    def clean_command(self) -> str:
        context = [f"--context={self.context}"] if self.context else []
        return shlex.join(["dra-conformance", "clean", f"--kubeconfig={self.kubeconfig}", *context])


def _charge_file(folder: ClusterFolder) -> Path:
    return folder.path / "charge.json"


def read_charge(folder: ClusterFolder) -> Charge | None:
    try:
        return msgspec.json.decode(_charge_file(folder).read_bytes(), type=Charge)
    except (OSError, msgspec.DecodeError):
        return None


def launch(folder: ClusterFolder, charge: Charge) -> None:
    write_private(_charge_file(folder), msgspec.json.encode(charge))
    try:
        janitor.launch(folder, janitor.command_for(__name__, folder))
    except HarnessError:
        _charge_file(folder).unlink(missing_ok=True)
        raise


def _beat(api: Api, folder: ClusterFolder, run_id: str) -> None:
    renewed = False
    while folder.wanted():
        try:
            runs.renew_lease(api, run_id)
            renewed = True
        except HarnessError as error:
            # The Lease comes a moment after the janitor. Other trouble is for the checks to report, if it lasts.
            if renewed and isinstance(error, ApiError) and error.status == 404:
                folder.record_failure(f"the objects of run {run_id} were removed from the cluster")
        time.sleep(runs.BEAT_SECONDS)


def _keep(folder: ClusterFolder) -> None:
    folder.janitor.take()
    if charge := read_charge(folder):
        set_timeout_scale(charge.timeout_scale)
        api = Api(Path(charge.kubeconfig), charge.context)
        threading.Thread(target=_beat, args=(api, folder, charge.run_id), daemon=True).start()
        while folder.wanted():
            time.sleep(_POLL_SECONDS)
        removal.remove_run(api, charge.run_id)
    folder.remove()


if __name__ == "__main__":
    try:
        _keep(ClusterFolder(Path(sys.argv[1])))
    except HarnessError as error:
        sys.exit(str(error))
