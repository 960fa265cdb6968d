"""Offers the fixtures. Names such as `driver` are common, so another plugin's wins, except in a file of checks.

Left alone, pytest would take that of the plugin that happened to load last.
"""

import inspect
from types import ModuleType

import pytest

from dra_conformance.catalogue.checks import declared_on
from dra_conformance.plugin import fixtures

_CEDED = pytest.StashKey[list[str]]()


def pytest_addoption(pluginmanager: pytest.PytestPluginManager) -> None:
    # A copy, since names are taken out of it, and a process may hold several runs.
    offered = ModuleType(fixtures.__name__)
    vars(offered).update(vars(fixtures))
    pluginmanager.register(offered, fixtures.__name__)


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    """Before pytest gathers the fixtures. Those of a conftest.py override ours in the usual way."""
    plugins = dict(session.config.pluginmanager.list_name_plugin())
    offered = plugins.pop(fixtures.__name__)
    others = (plugin for name, plugin in plugins.items() if not name.endswith("conftest.py"))
    taken = {name for plugin in others for name in _fixture_names(plugin)}
    session.stash[_CEDED] = sorted(_fixture_names(offered) & taken)
    for name in session.stash[_CEDED]:
        delattr(offered, name)


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makeitem(collector: pytest.Module | pytest.Class, obj: object) -> None:
    if _CEDED not in collector.stash and (ceded := collector.session.stash.get(_CEDED, [])) and declared_on(obj):
        collector.stash[_CEDED] = ceded
        for name in set(ceded) - _fixture_names(collector.module):
            pytest.register_fixture(name=name, func=inspect.unwrap(getattr(fixtures, name)), node=collector)


def _fixture_names(plugin: object) -> set[str]:
    holders = [plugin] if isinstance(plugin, ModuleType) else type(plugin).__mro__
    values = (value for holder in holders for value in vars(holder).values())
    return {value.name for value in values if type(value) is type(fixtures.cluster)}
