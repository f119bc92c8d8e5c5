from contextlib import ExitStack

import pytest
from support.loop import project

from editgate import Gate


@pytest.fixture
def quick(make_repo):
    """Makes a gate on a small repository with the quick policy, plus the given lines."""
    with ExitStack() as stack:
        yield lambda policy="": stack.enter_context(Gate(make_repo(project(policy))))
