"""A verdict in each format that `check` prints. An error never reads as a pass."""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement, tostring

from editgate import __version__
from editgate.cli.output import json_text, plain
from editgate.cli.render import styled
from editgate.verdict import Finding, Verdict

_LEVELS = {"reject": "error", "review": "warning", "warn": "note"}
_ANNOTATIONS = {"reject": "error", "review": "warning", "warn": "notice"}


def sarif(verdict: Verdict) -> str:
    findings = (*verdict.findings, *verdict.warnings)
    invocation: dict[str, Any] = {"executionSuccessful": verdict.status != "error"}
    if verdict.status == "error":
        notice = {"level": "error", "message": {"text": verdict.feedback}}
        invocation["toolExecutionNotifications"] = [notice]
    rules = [{"id": code} for code in sorted({finding.code for finding in findings})]
    run = {
        "tool": {"driver": {"name": "editgate", "version": __version__, "rules": rules}},
        "invocations": [invocation],
        "results": [_sarif_result(finding, verdict) for finding in findings],
        "properties": {"status": verdict.status, "sandbox": verdict.sandbox},
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=2)


def _sarif_result(finding: Finding, verdict: Verdict) -> dict[str, Any]:
    result: dict[str, Any] = {
        "ruleId": finding.code,
        "level": _LEVELS[finding.severity],
        "message": {"text": _described(finding)},
    }
    # Code scanning refuses a result that has no location.
    if path := finding.path or next(iter(verdict.change.paths), None):
        region = {"startLine": (finding.path and finding.line) or 1}
        place = {
            "artifactLocation": {"uri": quote(path, errors="surrogateescape")},
            "region": region | ({"endLine": finding.end_line} if finding.end_line else {}),
        }
        result["locations"] = [{"physicalLocation": place}]
    return result


def junit(verdict: Verdict) -> str:
    """One case for each finding, and one for each check that has none."""

    def case(group: str, name: str, outcome: str = "", said: str = "", detail: str = "") -> Element:
        made = Element("testcase", name=_xml(name), classname=_xml(group))
        if outcome:
            SubElement(made, outcome, message=_xml(said)).text = _xml(detail)
        return made

    cases = [
        case(f.check or "editgate", _title(f), "failure", f.message, _described(f))
        for f in verdict.findings
    ]
    blamed = {finding.check for finding in verdict.findings}
    outcomes = {"passed": "", "failed": "failure", "error": "error", "skipped": "skipped"}
    cases += [
        case(check.name, check.stage, outcomes[check.status], check.summary)
        for check in verdict.checks
        if check.name not in blamed
    ]
    if verdict.status == "error":
        cases.append(case("editgate", "verdict", "error", "Could not check", verdict.feedback))
    elif not cases:
        cases.append(case("editgate", "verdict"))
    found = Counter(outcome.tag for made in cases for outcome in made)
    counts = {
        "tests": len(cases),
        "failures": found["failure"],
        "errors": found["error"],
        "skipped": found["skipped"],
    }
    attributes = {"name": "editgate"} | {name: str(count) for name, count in counts.items()}
    SubElement(document := Element("testsuites", attributes), "testsuite", attributes).extend(cases)
    return tostring(document, "unicode")


def github(verdict: Verdict) -> str:
    """Workflow commands, which GitHub Actions shows beside the diff."""
    findings = [*verdict.findings, *verdict.warnings]
    if verdict.status == "error":
        findings.append(Finding("could not check", verdict.feedback))
    if not verdict.blocks:
        findings = [
            replace(f, severity="review") if f.severity == "reject" else f for f in findings
        ]
    return "\n".join([*map(_annotation, findings), f"editgate: {verdict.status}"])


def _annotation(finding: Finding) -> str:
    fields = {"file": finding.path, "line": finding.line, "endLine": finding.end_line}
    fields["title"] = f"editgate: {finding.code}"
    properties = ",".join(
        f"{key}={_escaped(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for key, value in fields.items()
        if value
    )
    return f"::{_ANNOTATIONS[finding.severity]} {properties}::{_escaped(_described(finding))}"


def _escaped(text: str) -> str:
    return plain(text).replace("%", "%25").replace("\n", "%0A")


def _xml(text: str) -> str:
    return plain(text).replace("\ufffe", "").replace("\uffff", "")


def _title(finding: Finding) -> str:
    place = ":".join(str(part) for part in (finding.path, finding.line) if part)
    return finding.test or f"{finding.code} {place}".strip()


def _described(finding: Finding) -> str:
    named = finding.test and finding.test not in finding.message
    said = f"{finding.test}: {finding.message}" if named else finding.message
    rule = finding.rule and f"Decided by {finding.rule}"
    again = finding.reproduce and f"Reproduce: {finding.reproduce}"
    return "\n".join(filter(None, (said, finding.detail, rule, again)))


FORMATS: dict[str, Callable[[Verdict], str]] = {
    "text": styled,
    "json": lambda verdict: json_text(verdict.to_json()),
    "sarif": sarif,
    "junit": junit,
    "github": github,
}


def answer(verdict: Verdict, form: str) -> dict[str, Any]:
    """What `check` prints and exits with. The warm process makes it, to keep its client thin."""
    return {"text": FORMATS[form](verdict), "exit_code": verdict.exit_code}
