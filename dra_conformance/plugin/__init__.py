"""The pytest plugin. It loads in every pytest run, so all that is costly waits until a test asks for a cluster."""

import pytest

from dra_conformance.errors import HarnessError
from dra_conformance.plugin import options
from dra_conformance.plugin.controller import Controller
from dra_conformance.plugin.link import LINK, Link

pytest_plugins = [f"{__name__}.{part}" for part in ("ordering", "outcomes", "precedence")]


def pytest_addoption(parser: pytest.Parser) -> None:
    options.add_to(parser)


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    if hasattr(config, "workerinput"):
        link = Link(**config.workerinput["dra_link"])
    else:
        # `dra-conformance run` brings a controller of its own, whose first cluster is already starting.
        controller = next(
            (found for found in config.pluginmanager.get_plugins() if isinstance(found, Controller)), None
        )
        if controller is None:
            try:
                controller = Controller(options.read_from(config))
                config.add_cleanup(controller.close)
                controller.open()
            except HarnessError as error:
                pytest.exit(str(error), error.exit_code)
            config.pluginmanager.register(controller)
        link = controller.link
    config.stash[LINK] = link
    if link.allure_folder and not getattr(config.option, "allure_report_dir", True):
        config.option.allure_report_dir = link.allure_folder
