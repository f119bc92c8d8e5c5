from contextlib import ExitStack

import pytest
from support.proxy import Rig


@pytest.fixture(scope="module")
def rigs(tmp_path_factory):
    """Gives the module's one rig for some settings, as good as new."""
    made = {}
    with ExitStack() as stack:

        def get(proxy="", more=""):
            if (proxy, more) not in made:
                rig = Rig(tmp_path_factory.mktemp("rig"), proxy, more)
                made[proxy, more] = stack.enter_context(rig)
            return made[proxy, more].reset()

        yield get


@pytest.fixture
def rig(rigs):
    rig = rigs()
    yield rig
    assert not rig.model.refused
