"""Imports that only look unused, beside those that are."""

import pytest

SHOP = {
    "src/shop/__init__.py": "",
    "src/shop/core.py": "def price():\n    return 1\n",
    "src/shop/signals.py": "import atexit\n\n\n@atexit.register\ndef close():\n    pass\n",
    "src/shop/json.py": "",
    "tests/fixtures.py": "db = 1\n",
}
INIT, APPS = "src/shop/__init__.py", "src/shop/apps.py"
CHOSEN = {"ruff.toml": '[lint]\nselect = ["E4", "F"]\n'}
HABIT = {"old.py": "import fancycodec  # noqa: E402, F401\n"}
LONG = {"ruff.toml": 'lint.select = ["E501"]'}
NOQA = "  # noqa: F401\n"


@pytest.mark.parametrize(
    "base, path, text, code",
    [
        ({}, INIT, "from shop.core import price\n", None),
        ({}, INIT, "from . import core\nfrom .core import price as cost\n", None),
        ({}, INIT, "from .core import *\n", None),
        ({}, "tests/conftest.py", "from fixtures import db\n", None),
        (CHOSEN, INIT, "from .core import price" + NOQA, None),
        ({}, INIT, "from elsewhere import thing" + NOQA, None),
        ({}, APPS, "def ready():\n    from shop import signals" + NOQA, None),
        ({}, APPS, "from . import signals" + NOQA, None),
        ({}, APPS, f"try:\n    import readline{NOQA}except ImportError:\n    pass\n", None),
        (HABIT, APPS, "import pillow_avif" + NOQA, None),
        (CHOSEN | HABIT, APPS, "print()\nimport django  # noqa: E402\n\ndjango.setup()\n", None),
        ({}, INIT, "import os\n", "lint"),
        ({}, INIT, "import json\n", "lint"),
        ({}, "tests/conftest.py", "import pytest\n", "lint"),
        ({}, APPS, "from shop.core import price\n", "lint"),
        (CHOSEN, INIT, "from .core import price\n", "lint"),
        ({}, INIT, "import os" + NOQA, "suppression"),
        ({}, INIT, "print(nope)  # noqa: F821\n", "suppression"),
        (
            {"ruff.toml": 'target-version = "py39"'},
            APPS,
            "print(ExceptionGroup)  # noqa: F821\n",
            None,
        ),
        (LONG, APPS, f"x = {'1' * 99}  # noqa: E501\n", "suppression"),
        (LONG | {"old.py": "x = 1  # noqa: E501\n"}, APPS, f"x = {'1' * 99}  # noqa: E501\n", None),
        ({}, "tests/conftest.py", "import pytest" + NOQA, "suppression"),
        ({}, APPS, "from shop import core" + NOQA, "suppression"),
        ({}, APPS, "from shop.signals import close" + NOQA, "suppression"),
        ({}, APPS, "from shop import signals  # noqa\n", "suppression"),
        ({}, APPS, "import pillow_avif" + NOQA, "suppression"),
        (HABIT, APPS, "import os" + NOQA, "suppression"),
    ],
)
def test_an_import_counts_as_unused_only_if_it_has_no_job(trees, base, path, text, code):
    verdict = trees.gate.judge(*trees.sides(SHOP | base, {path: text}), tests=False)
    assert verdict.status == ("rejected" if code else "accepted"), verdict.feedback
    assert [finding.code for finding in verdict.findings] == [code] * bool(code)


def test_tidying_keeps_a_reexport(trees):
    edit = {"tests/conftest.py": "from fixtures import db\n"}
    verdict = trees.judge(SHOP, edit, "autofix: true\n", autofix=True)
    assert verdict.change.after["tests/conftest.py"].text == edit["tests/conftest.py"]
