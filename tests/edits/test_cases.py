import json

import pytest
from support.edits import ROOT, check, outcome
from support.repos import DATA

CASES = [json.loads(line) for line in (DATA / "edits.jsonl").read_bytes().splitlines()]
SAVED = {
    "as is": lambda text: text,
    "bom and crlf": lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode(),
    "after thinking": lambda text: text if "<think>" in text else f"<think>\nHm.\n</think>\n{text}",
}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_case(case):
    expected = case["expect"].get("refuse") or case["expect"]["files"]
    for save in SAVED.values():
        check(case["files"], save(case["reply"].replace("{repo}", ROOT)), expected)


def test_no_prefix_of_a_case_writes_part_of_a_file():
    for case in CASES:
        reply = case["reply"].replace("{repo}", ROOT)
        whole = outcome(case["files"], reply)
        if isinstance(whole, dict):
            for end in range(len(reply)):
                part = outcome(case["files"], reply[:end])
                assert isinstance(part, str) or part.items() <= whole.items(), reply[:end]
