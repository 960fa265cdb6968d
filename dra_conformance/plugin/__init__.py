"""The pytest plugin. It loads in every pytest run, so all that is costly waits until a test asks for a cluster."""

import pickle
from contextlib import ExitStack
from pathlib import Path

import pytest

from dra_conformance import redaction
from dra_conformance.errors import HarnessError
from dra_conformance.plugin import options
from dra_conformance.plugin.controller import RunController
from dra_conformance.plugin.worker_config import WORKER_CONFIG, WorkerConfig

pytest_plugins = [f"{__name__}.{part}" for part in ("each_kind", "ordering", "outcomes", "precedence")]


def pytest_addoption(parser: pytest.Parser) -> None:
    options.add_to(parser)


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    if hasattr(config, "workerinput"):
        run: WorkerConfig = pickle.loads(config.workerinput["dra_config"])
        sharing = ExitStack()
        sharing.enter_context(redaction.shared_through(Path(run.secrets_file)))
        config.add_cleanup(sharing.close)
    else:
        # `dra-conformance run` brings a controller of its own, whose first cluster is already starting.
        controller = next(
            (found for found in config.pluginmanager.get_plugins() if isinstance(found, RunController)), None
        )
        if controller is None:
            try:
                given = options.read_from(config)
                controller = RunController(given, options.driver_of(given))
                config.add_cleanup(controller.close)
                controller.open()
            except HarnessError as error:
                pytest.exit(redaction.redact(str(error)), error.exit_code)
            config.pluginmanager.register(controller)
        run = controller.worker_config
    config.stash[WORKER_CONFIG] = run
    if run.allure_folder and not getattr(config.option, "allure_report_dir", True):
        config.option.allure_report_dir = run.allure_folder
