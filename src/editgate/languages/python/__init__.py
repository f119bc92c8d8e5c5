"""Python: `compile()`, ruff, mypy and pytest, with a warm runner that selects tests."""

from editgate.languages.base import Language
from editgate.languages.python.compile import Compile
from editgate.languages.python.detection import PYPROJECT, detect
from editgate.languages.python.interpreter import PythonToolchain
from editgate.languages.python.mypy import Mypy
from editgate.languages.python.pytest import Pytest
from editgate.languages.python.references.check import References
from editgate.languages.python.roles import PythonRoles
from editgate.languages.python.ruff import Ruff
from editgate.languages.python.syntax import PythonSyntax

LANGUAGE = Language(
    (".py", ".pyi"),
    detect,
    {
        "python-compile": Compile,
        "ruff": Ruff,
        "mypy": Mypy,
        "pytest": Pytest,
        "python-references": References,
    },
    (PYPROJECT,),
    PythonRoles(),
    PythonSyntax(),
    PythonToolchain,
)
