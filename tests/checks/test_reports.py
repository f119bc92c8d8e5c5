import json
import os
from pathlib import Path

import pytest

from editgate.change import File
from editgate.checks import reports


class Files:
    root = Path("/repo")

    def read(self, path):
        return File(b"") if path in ("web/a b.ts", "web/é.ts", "top.go", "A.java") else None


SITE = reports.ToolPaths(Files(), Path("/copy"), "web")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("a b.ts:3: wrong: very", ("web/a b.ts", 3, "wrong: very")),
        ("./é.ts:3:7: wrong\r", ("web/é.ts", 3, "wrong")),
        ("\x1b[31m/copy/top.go:3:7\x1b[0m wrong", ("top.go", 3, "wrong")),
        ("../top.go:3: wrong in /copy/x", ("top.go", 3, "wrong in x")),
        ("é.ts(3,7): error TS1: wrong", ("web/é.ts", 3, "error TS1: wrong")),
        ("[ERROR] /copy/A.java:[3,7] wrong", ("A.java", 3, "wrong")),
        ("é.ts:3:as grep has it", ("web/é.ts", 3, "as grep has it")),
        ("12:30:01 starting", None),
        ("/etc/hosts:3: outside", None),
        ("é.ts:3: note: see above", None),
    ],
)
def test_lines(line, expected):
    found = [(f.path, f.line, f.message) for f in reports.lines(f"noise\n{line}\n", SITE)]
    assert found == ([expected] if expected else [])


def test_junit():
    document = b"""<testsuites><testsuite><testsuite>
      <testcase classname="a b.ts" name="twin"><failure message="no">at /copy/top.go:9</failure>
      </testcase>
      <testcase classname="a b.ts" name="twin" time="1.5"/>
      <testcase classname="pkg.Case" name="off"><skipped/></testcase>
      <testcase name="ctest" status="disabled"/><testcase name="gtest" status="notrun"/>
      <testcase name="teardown"><skipped/><error/></testcase>
      <testcase classname="\xc3\xa9.ts" name="\xc3\xa9.ts"><failure>Cannot import</failure>
      </testcase>
    </testsuite></testsuite>
    <testcase classname="test" name="bare" file="/copy/top.go"><failure/></testcase></testsuites>"""
    results = reports.junit([b"\xef\xbb\xbf" + document, b"<testsuite/>"], SITE)
    assert {test: result.status for test, result in results.tests.items()} == {
        "web/a b.ts::twin": "failed",
        "web/a b.ts::twin #2": "passed",
        "web::pkg.Case::off": "skipped",
        "web::ctest": "skipped",
        "web::gtest": "skipped",
        "web::teardown": "failed",
        "top.go::test::bare": "failed",
    }
    failure = results.tests["web/a b.ts::twin"]
    assert (failure.message, failure.path, failure.line) == ("no", "top.go", 9)
    assert results.broken["web/é.ts"].message == "Cannot import"


def test_sarif():
    def result(location, **more):
        place = {"artifactLocation": location, "region": {"startLine": 2}}
        return {
            "ruleId": "R",
            "message": {"text": "no"},
            "locations": [{"physicalLocation": place}],
            **more,
        }

    run = {
        "originalUriBaseIds": {"ROOT": {"uri": "file:///copy/"}},
        "artifacts": [{"location": {"uri": "top.go", "uriBaseId": "ROOT"}}],
        "results": [
            result({"uri": "file:///copy/web/a%20b.ts"}),
            result({"index": 0}, level="note"),
            result({"uri": "é.ts"}, suppressions=[{"kind": "inSource"}]),
            result({"uri": "é.ts"}, kind="pass"),
            {"message": {"text": "nowhere"}},
        ],
    }
    found = reports.sarif([json.dumps({"runs": [run]}).encode()], SITE)
    assert [(f.path, f.line, f.message, f.severity) for f in found] == [
        ("web/a b.ts", 2, "R no", "reject"),
        ("top.go", 2, "R no", "warn"),
        (None, None, "nowhere", "reject"),
    ]


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ({"ruleId": "note"}, ("note no", "warn")),
        ({"ruleIndex": 1}, ("note no", "warn")),
        ({"rule": {"index": 0, "toolComponent": {"index": 0}}}, ("note no", "warn")),
        ({"ruleId": "note", "ruleIndex": -1, "level": "error"}, ("note no", "reject")),
        ({"ruleId": "plain"}, ("plain no", "reject")),
    ],
)
def test_a_sarif_result_without_a_level_takes_its_rules(result, expected):
    note = {"id": "note", "defaultConfiguration": {"level": "note"}}
    tool = {"driver": {"rules": [{"id": "plain"}, note]}, "extensions": [{"rules": [note]}]}
    run = {"tool": tool, "results": [result | {"message": {"text": "no"}}]}
    (found,) = reports.sarif([json.dumps({"runs": [run]}).encode()], SITE)
    assert (found.message, found.severity) == expected


LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))


@pytest.mark.parametrize(
    ("reader", "document"),
    [
        (reports.junit, ""),
        (reports.junit, "<html/>"),
        (reports.junit, "<testsuite><testcase name='\x1b'/></testsuite>"),
        (reports.junit, "<testsuite><testcase name='cut off'"),
        (reports.junit, f'<!DOCTYPE t [<!ENTITY e0 "x">{LAUGHS}]><testsuite>&e9;</testsuite>'),
        (reports.sarif, "[]"),
        (reports.sarif, "[" * 100_000),
        (reports.sarif, '{"runs": []}'),
        (reports.sarif, '{"runs": [{"results": null}]}'),
        (reports.sarif, '{"runs": [{"results": [], "invocations": [{"executionSuccessful": 0}]}]}'),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else None,
)
def test_an_unreadable_report_is_not_an_empty_one(reader, document):
    with pytest.raises(ValueError, match="not valid"):
        reader([document.encode()], SITE)


def test_a_link_or_a_pipe_is_no_report(tmp_path):
    (tmp_path / "file").write_text("text")
    (tmp_path / "link").symlink_to("file")
    os.mkfifo(tmp_path / "pipe")
    read = [reports.read_report(tmp_path / name) for name in ("file", "link", "pipe", "none")]
    assert read == [b"text", None, None, None]
