"""Judging changes between trees that exist only in memory, on one real repository."""

from contextlib import contextmanager

from editgate import criteria
from editgate.change import Change, File
from editgate.gate import Gate
from editgate.policy.load import parse_policy
from support.gate import forking_gate
from support.repos import commit, new_repo

SETTINGS = '[tool.pytest.ini_options]\npythonpath = ["."]\n'


def as_files(texts):
    return {
        path: File(text.encode()) if isinstance(text, str) else text for path, text in texts.items()
    }


class TreeGate:
    def __init__(self, gate):
        self.gate = gate

    def sides(self, base, edit, policy=None):
        files = as_files(base | ({"editgate.yaml": policy} if policy else {}))
        tree = self.gate.repo.tree("HEAD").with_files(files)
        return tree, Change.between({path: tree.read(path) for path in edit}, as_files(edit))

    def judge(self, base, edit, policy=None, **settings):
        """The whole gate."""
        return self.gate.judge(*self.sides(base, edit, policy), **settings)

    def before(self, base, edit, policy=None, **settings):
        """The criteria on the diff alone."""
        with self.gate.context(*self.sides(base, edit, policy), **settings) as context:
            return criteria.before_tests(context)

    def after(self, base, edit, policy=None, **settings):
        """The later criteria, as in a repository that has no suite to run."""
        with self.gate.context(*self.sides(base, edit, policy), **settings) as context:
            return criteria.after_tests(context)


@contextmanager
def open_tree_gate(folder):
    repo = new_repo(folder.resolve() / "repo", {"pyproject.toml": SETTINGS})
    with Gate(repo, timeout=300) as gate:
        yield TreeGate(gate)


@contextmanager
def forking_trees(folder, policy):
    """Quicker for many runs of pytest, as long as they are under this one policy."""
    files = {"pyproject.toml": SETTINGS, "test_it.py": "def test_it():\n    pass\n"}
    with forking_gate(folder, files | {"editgate.yaml": policy}) as gate:
        commit(gate.repo.root, {"test_it.py": None, "editgate.yaml": None})
        yield TreeGate(gate)


def codes(findings):
    return [finding.code for finding in findings]


def policy_of(text):
    return parse_policy(text.encode(), "editgate.yaml")
