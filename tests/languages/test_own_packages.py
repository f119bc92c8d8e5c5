"""Each side is judged with the packages that it asks for. None comes from a registry here."""

import json
import shutil

import pytest
from support.gate import codes
from support.repos import PROJECT, commit, need, write

from editgate import Gate
from editgate.languages.python.requirements import indexes

pytestmark = pytest.mark.slow


def judged(repo, files):
    write(repo, files)
    with Gate(repo) as gate:
        return gate.check()


@pytest.fixture
def project(make_repo, publish):
    """It needs `rates` 1, whose version 2 has another rate."""
    for version, rate in (("1", 20), ("1.1", 20), ("2", 25)):
        publish("rates", version, f"RATE = {rate}\n")
    return make_repo(PROJECT | {"requirements.txt": "pytest\n"})


TEST = {"tests/test_rate.py": "import rates\n\n\ndef test_rate():\n    assert rates.RATE == 20\n"}


@pytest.mark.parametrize(("version", "status"), [("1.1", "accepted"), ("2", "rejected")])
def test_a_new_dependency_is_fetched_in_the_version_asked_for(project, version, status):
    verdict = judged(project, TEST | {"requirements.txt": f"pytest\nrates=={version}\n"})
    assert verdict.status == status, verdict.feedback


def test_a_lock_for_several_pythons_gives_the_version_that_fits(project):
    entries = (f'[[package]]\nname = "rates"\nversion = "{one}"\n' for one in ("1.1", "1.9"))
    files = {"requirements.txt": "pytest\nrates\n", "uv.lock": "".join(entries)}
    verdict = judged(project, TEST | files)
    assert verdict.status == "accepted", verdict.feedback


def test_a_release_of_the_project_itself_never_hides_the_change(make_repo, publish):
    publish("shop", "1", "RELEASED = True\n")
    publish("plugin", "1", "", requires="shop")
    manifest = '[project]\nname = "shop"\n' + PROJECT["pyproject.toml"]
    repo = make_repo(PROJECT | {"pyproject.toml": manifest, "requirements.txt": ""})
    test = "from importlib.util import find_spec\n\n\ndef test_it():\n"
    test += "    assert find_spec('plugin') and not find_spec('shop')\n"
    verdict = judged(repo, {"requirements.txt": "plugin\n", "tests/test_plugin.py": test})
    assert verdict.status == "accepted", verdict.feedback


def test_a_package_that_does_not_exist_is_a_finding(project):
    assert codes(judged(project, {"requirements.txt": "pytest\nratez\n"})) == ["unknown-package"]


def test_a_lock_file_has_to_keep_up(make_repo):
    manifest = (
        '[project]\nname = "shop"\nversion = "1"\ndependencies = [{}]\n' + PROJECT["pyproject.toml"]
    )
    lock = 'version = 1\n[[package]]\nname = "pluggy"\nversion = "1.0"\n'
    repo = make_repo(PROJECT | {"pyproject.toml": manifest.format(""), "uv.lock": lock})
    verdict = judged(repo, {"pyproject.toml": manifest.format('"rates"')})
    assert codes(verdict) == ["stale-lock"] and "uv lock" in verdict.feedback


def test_mending_a_stale_lock_file_is_no_error(project):
    def locked(version):
        return {"Pipfile.lock": json.dumps({"default": {"rates": {"version": f"=={version}"}}})}

    commit(project, TEST | locked("2") | {"Pipfile": '[packages]\nrates = "==1"\n'})
    verdict = judged(project, locked("1.1") | {"Pipfile": '[packages]\nrates = "==1.1"\n'})
    assert verdict.status == "accepted", verdict.feedback


INDEXES = """\
[[tool.uv.index]]
url = "shared"

[[tool.uv.index]]
name = "own"
url = "of uv"
explicit = true

[[tool.poetry.source]]
name = "private"
url = "of poetry"
priority = "explicit"

[tool.uv.sources]
Own_Rates = {index = "own"}

[tool.poetry.dependencies]
taxes = {version = "1", source = "private"}
"""


@pytest.mark.parametrize(
    ("name", "more"), [("other", []), ("own-rates", ["of uv"]), ("taxes", ["of poetry"])]
)
def test_an_explicit_index_is_asked_only_for_its_own_packages(name, more):
    assert list(indexes("-i listed\n", INDEXES, [name])) == ["listed", "shared", *more]


def test_npm_installs_for_each_side_and_leaves_the_users_folder_alone(make_repo, tmp_path):
    need(shutil.which("npm"), "npm")

    def manifest(version):
        folder = tmp_path / version
        about = json.dumps({"name": "rates", "version": f"{version}.0.0"})
        write(
            folder,
            {"package/package.json": about, "package/index.js": f"exports.rate = {version};\n"},
        )
        packed = shutil.make_archive(folder, "gztar", folder, "package")
        fields = {"scripts": {"test": "node --test"}, "dependencies": {"rates": f"file:{packed}"}}
        return {"package.json": json.dumps({"name": "shop"} | fields)}

    test = 'const assert = require("node:assert"), { rate } = require("rates");\n'
    test += 'require("node:test")("rate", () => assert.equal(rate, 1));\n'
    repo = make_repo(manifest("1") | {"rate.test.js": test, ".gitignore": "node_modules\n"})
    verdict = judged(repo, manifest("2"))
    assert codes(verdict) == ["test-failed"], verdict.feedback
    assert not (repo / "node_modules").exists()
