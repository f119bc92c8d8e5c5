"""Python: the project's own tools, and a warm runner that selects pytest's tests."""

from editgate.languages.base import Language
from editgate.languages.python.behaviour import PythonBehaviour
from editgate.languages.python.compile import Compile
from editgate.languages.python.detection import PYPROJECT, detect
from editgate.languages.python.extensions import Extensions
from editgate.languages.python.interpreter import PythonToolchain
from editgate.languages.python.mypy import Mypy
from editgate.languages.python.pytest import Pytest
from editgate.languages.python.references.check import References
from editgate.languages.python.requirements import names_in
from editgate.languages.python.roles import PythonRoles
from editgate.languages.python.ruff import Ruff, RuffFormat
from editgate.languages.python.shape import PythonShape
from editgate.languages.python.syntax import PythonSyntax
from editgate.languages.python.tools import TOOLS, DjangoTest, TypeChecker, Unittest

LANGUAGE = Language(
    (".py", ".pyi"),
    detect,
    {
        "python-compile": Compile,
        "python-extensions": Extensions,
        "ruff": Ruff,
        "mypy": Mypy,
        "python-references": References,
        "pytest": Pytest,
        "unittest": Unittest,
        "django-test": DjangoTest,
        **TOOLS,
        "ruff-format": RuffFormat,
        "pyright": TypeChecker,
        "ty": TypeChecker,
    },
    (PYPROJECT,),
    PythonRoles(),
    PythonSyntax(),
    PythonToolchain,
    behaviour=PythonBehaviour(),
    also_requires=names_in,
    shape=PythonShape(),
)
