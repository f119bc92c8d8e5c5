import pytest
from support.loop import project
from support.web import Visitor

from editgate.gate import Gate


@pytest.fixture
def gate(make_repo):
    with Gate(make_repo(project())) as gate:
        yield gate


@pytest.fixture
def visitor(gate):
    return Visitor(gate)


@pytest.fixture
def either_gate(make_repo, store_settings):
    """With its store in each kind of database."""
    policy = f'store: {{url: "{store_settings.url}"}}\n' if store_settings.url else ""
    with Gate(make_repo(project(policy))) as gate:
        yield gate
