"""Our fixtures' names beside those of another installed plugin."""

import pytest

BROWSER_PLUGIN = """
import pytest

@pytest.fixture(params=["firefox", "chrome"])
def driver(request):
    return request.param

@pytest.fixture(scope="session")
def cluster():
    return "theirs"

@pytest.fixture
def measure():
    return "theirs"
"""
UNRELATED = """
def test_theirs(driver, cluster, measure, request):
    assert (driver in ("firefox", "chrome"), cluster, measure) == (True, "theirs", "theirs")
    assert "dra_scene" not in request.fixturenames
"""
CHECKS = """
from dra_conformance import Measure, check

@check("T-1", "A check gets ours")
def test_ours(measure):
    assert isinstance(measure, Measure)
"""


@pytest.mark.parametrize("order", [1, -1], ids=["ours-last", "ours-first"])
def test_theirs_win_except_in_a_file_of_checks(pytester, state, order):
    pytester.makepyfile(browser=BROWSER_PLUGIN, test_a=UNRELATED, test_b=CHECKS, test_c=UNRELATED)
    plugins = ["-pbrowser", "-pdra_conformance.plugin"][::order]

    pytester.runpytest_subprocess("--disable-plugin-autoload", *plugins).assert_outcomes(passed=5)

    assert not state.exists()
