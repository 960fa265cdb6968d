"""Fixtures for all of the harness's own tests."""

import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("support")

from support.cli import Cli  # noqa: E402

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def short_tmp():
    """A folder whose path leaves room for the name of a Unix socket."""
    folder = Path(tempfile.mkdtemp(prefix="dra-t-"))
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def state(short_tmp, monkeypatch):
    """Where this test's clusters are kept, apart from everyone else's."""
    monkeypatch.setenv("DRA_CONFORMANCE_STATE", str(short_tmp / "state"))
    return short_tmp / "state"


@pytest.fixture
def cli(tmp_path, state):
    """Runs `dra-conformance` in an empty folder, and ends whatever a failing test leaves running."""
    command = Cli(tmp_path, state)
    yield command
    command.close()
