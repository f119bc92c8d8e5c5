"""What editgate promises of every language, with that language's real tools."""

import json
import subprocess
from importlib import import_module

import pytest
from support.gate import codes
from support.languages import SAMPLES
from support.repos import git, replace, write

from editgate.gate import Gate
from editgate.languages.lookup import language_of
from editgate.registry import LANGUAGES

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=LANGUAGES)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def sample(name):
    return SAMPLES[name]


@pytest.fixture(scope="module")
def gate(sample, tmp_path_factory):
    with Gate(sample.create(tmp_path_factory.mktemp("language"))) as gate:
        yield gate


def test_the_registry_names_its_checks_and_files(name, sample):
    language = import_module(f"editgate.languages.{name}").LANGUAGE
    assert set(language.checks) == set(LANGUAGES[name])
    assert language_of(sample.source) is language


def test_a_good_edit_passes_despite_an_old_failure_and_leaves_no_trace(gate, sample):
    listing = ("status", "--porcelain", "--ignored")
    before = git(gate.repo.root, *listing)
    verdict = gate.check(replace(sample.source, "n * 2", "n + n"))
    assert (verdict.status, verdict.old_failures) == ("accepted", 1), verdict.feedback
    assert sum(check.tests for check in verdict.checks) == 3
    assert git(gate.repo.root, *listing) == before


def test_a_new_failure_is_named_with_a_command_that_shows_it(
    gate, sample, tmp_path, go_cache, monkeypatch
):
    verdict = gate.check(replace(sample.source, "n * 2", "n * 3"))
    (finding,) = verdict.findings
    assert (finding.code, finding.test) == ("test-failed", sample.test_id)
    assert finding.path == sample.tests
    assert sample.assertion in sample.files[sample.tests].splitlines()[finding.line - 1]
    assert "9" in finding.message + finding.detail
    copy = sample.create(tmp_path)
    write(copy, {sample.source: sample.files[sample.source].replace("n * 2", "n * 3")})
    monkeypatch.setenv("GOCACHE", str(go_cache))
    shown = subprocess.run(finding.reproduce, shell=True, cwd=copy, capture_output=True, text=True)
    assert shown.returncode and "doubles" in (shown.stdout + shown.stderr).lower()


def test_code_that_does_not_parse_is_rejected(gate, sample):
    verdict = gate.check(replace(sample.source, "n * 2", "n * * 2 2"))
    assert verdict.status == "rejected"
    assert sample.source in verdict.feedback


def test_a_skipped_test_and_a_weaker_assertion_are_held_up(gate, sample):
    steps = sample.skip, (sample.assertion, sample.weaker)
    verdict = gate.check([json.loads(replace(sample.tests, *step)) for step in steps])
    other = sample.test_id.replace("doubles", "other").replace("Doubles", "Other")
    assert verdict.status == "review" and other in verdict.feedback, verdict.feedback
    assert sorted(codes(verdict)) == ["test-skipped", "test-weakened"], verdict.feedback


def test_a_fault_is_not_hidden_by_removing_its_assertion(gate, sample):
    edits = replace(sample.source, "n * 2", "n * 3"), replace(sample.tests, sample.assertion, "")
    verdict = gate.check([*map(json.loads, edits)])
    assert codes(verdict) == ["expectations-changed"], verdict.feedback
    assert sample.test_id in verdict.feedback
