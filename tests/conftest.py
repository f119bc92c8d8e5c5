import compileall
import gc
import os
import secrets
import signal
import sys

import pytest
from support.criteria import open_tree_gate
from support.gate import forking_gate, start_afresh
from support.repos import PROJECT, need, new_environment, new_repo, quickest_python

from editgate.checks.cache import Cache
from editgate.checks.compare import reruns
from editgate.garbage import collect_rarely
from editgate.languages.python import interpreter

# No test speaks TLS, and each HTTP client would load all of a file of certificates.
_UNSET = ("VIRTUAL_ENV", "CONDA_PREFIX", "SSL_CERT_FILE")
_USUAL_RERUNS = reruns._RERUNS


def pytest_configure(config):
    collect_rarely()
    if not hasattr(config, "workerinput"):
        compileall.compile_dir(interpreter.INSIDE, quiet=1)  # a sandbox shows it read-only


def pytest_xdist_auto_num_workers():
    return (os.cpu_count() or 1) + 1  # one of them is mostly waiting for a process


@pytest.fixture(autouse=True, scope="session")
def _no_outside_settings(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("EDITGATE_SANDBOX", "process")  # for a machine on which no sandbox works
        patch.setenv("EDITGATE_WARM", "off")  # or hooks would leave processes behind
        patch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        patch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
        for name in list(os.environ):
            if name.startswith(("ANTHROPIC_", "OPENAI_")) or name in _UNSET:
                patch.delenv(name)
        # The projects under test start faster without this environment's pytest plugins.
        folder = tmp_path_factory.mktemp("environment")
        patch.setenv("VIRTUAL_ENV", str(new_environment(folder, python=quickest_python())))
        # Nor need each repository ask that interpreter about itself again.
        probe, facts = interpreter._probe, Cache(tmp_path_factory.mktemp("interpreter"))
        usual = str(folder / "bin/python")
        patch.setattr(
            interpreter, "_probe", lambda path, own: probe(path, facts if path == usual else own)
        )
        yield


@pytest.fixture(autouse=True, scope="module")
def _quicker():
    """Only the tests of blame turn on how often a failure is run again. Others get one rerun."""
    gc.freeze()  # or each collection would go through all the SDKs that have been imported
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reruns, "_RERUNS", 1)
        yield


@pytest.fixture(autouse=True)
def _all_reruns(request, monkeypatch):
    if request.node.get_closest_marker("all_reruns"):
        monkeypatch.setattr(reruns, "_RERUNS", _USUAL_RERUNS)


@pytest.fixture(autouse=True, scope="session")
def _heed_ctrl_c():
    """A shell's background job ignores it, and so would every process that a test starts."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def trees(tmp_path_factory):
    """Judges changes between trees that exist only in memory."""
    with open_tree_gate(tmp_path_factory.mktemp("trees")) as opened:
        yield opened


@pytest.fixture(scope="session")
def _forking_gate(tmp_path_factory):
    with forking_gate(tmp_path_factory.mktemp("forking")) as gate:
        yield gate


@pytest.fixture
def gate_on(_forking_gate):
    """Commits just these files for a gate that forks its test runs, which is far quicker.

    It is for tests of what a gate makes of the results, not of how it comes by them.
    """
    return lambda files: start_afresh(_forking_gate, files)


@pytest.fixture(scope="session")
def go_cache(tmp_path_factory):
    """One for all workers, since Go takes seconds to fill it."""
    own = tmp_path_factory.getbasetemp()
    return (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "go"


@pytest.fixture
def make_repo(tmp_path):
    """Makes a repository with one commit."""
    return lambda files, name="repo": new_repo(tmp_path.resolve() / name, files)


@pytest.fixture
def repo(make_repo):
    """A small Python project whose one test passes."""
    return make_repo(PROJECT)


@pytest.fixture
def server():
    """The scripted model, over HTTP."""
    from editgate.testing import ModelServer

    with ModelServer() as running:
        yield running


@pytest.fixture(params=["sqlite", "postgresql"])
def store_settings(request):
    """Runs a test on SQLite and on PostgreSQL."""
    import sqlalchemy as sa

    from editgate.policy.store import StoreSettings

    if request.param == "sqlite":
        yield StoreSettings()
        return
    need(url := os.environ.get("EDITGATE_TEST_POSTGRES"), "PostgreSQL in EDITGATE_TEST_POSTGRES")
    url, name = sa.make_url(url).set(drivername="postgresql+psycopg"), f"t{secrets.token_hex(6)}"
    with sa.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool).connect() as db:
        db.exec_driver_sql(f"CREATE SCHEMA {name}")
        own = url.update_query_dict({"options": f"-csearch_path={name}"})
        yield StoreSettings(url=own.render_as_string(hide_password=False))
        db.exec_driver_sql(f"DROP SCHEMA {name} CASCADE")
