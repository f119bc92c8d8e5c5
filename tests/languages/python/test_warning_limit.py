"""`max_warnings` holds also where the project's pytest is older than that setting."""

import pytest

from editgate.languages.python.interpreter import INSIDE

pytest_plugins = "pytester"

# This pytest knows the setting. Without its terminal plugin, only editgate's can hold it.
CONFTEST = f"""
import sys
sys.path.append({str(INSIDE)!r})
from editgate_runner.ending import WarningLimit

def pytest_configure(config):
    config.pluginmanager.register(WarningLimit())
"""


@pytest.mark.parametrize(("limit", "code"), [(0, 6), (1, 0)])
def test_the_limit(pytester, monkeypatch, limit, code):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    pytester.makeconftest(CONFTEST)
    pytester.makeini(f"[pytest]\nmax_warnings = {limit}")
    pytester.makepyfile("import warnings\n\ndef test_it():\n    warnings.warn('old')")
    assert pytester.runpytest_subprocess("-p", "no:terminal").ret == code
