import pytest
from support.evals import answer, refusal

from editgate.cases import read_set
from editgate.evals.formats.spreadsheets import rows

CLEAN = 'id,instruction,ground_truth,tags\n1,"Set é, then b","a = 1\nb = ""2""","x, y"\n'


def imported(tmp_path, text, code=0):
    (source := tmp_path / "cases.csv").write_bytes(text.encode())
    return answer("cases", "import", source, "--out", tmp_path / "set.jsonl", code=code)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n") + ",,,\r\n",
        'Ours\n\n ID ;Instruction;Ground truth;Tags;\n1;Set é, then b;"a = 1\nb = ""2""";x, y;',
        'id\tinstruction\tground_truth\ttags\n1\tSet é, then b\t"a = 1\nb = ""2"""\t["x","y"]',
    ],
)
def test_a_table_as_spreadsheets_save_it(text, tmp_path):
    imported(tmp_path, text)
    (case,) = read_set(tmp_path / "set.jsonl")
    assert (case.id, case.instruction) == ("1", "Set é, then b")
    assert (case.ground_truth, case.metadata.tags) == ('a = 1\nb = "2"', ("x", "y"))


def test_a_bad_row_is_named_by_its_line(tmp_path):
    report = imported(tmp_path, CLEAN + '2,Set c, then d,c = 1,z\n3,"Set e,e = 1\n', code=2)
    assert report["cases"] == 1
    assert [problem.partition("csv:")[2][:18] for problem in report["problems"]] == [
        "4: more cells than",
        "5: a quote is out ",
    ]


def test_no_file_in_a_folder_is_passed_over_in_silence(tmp_path):
    row = '{"input": "Write f", "expected_output": "f = 1", "validation_script": "check.py"}'
    files = {"a.jsonl": row, "check.py": "import temp_gen", "b.CSV": CLEAN}
    files |= {"more.xlsx": "", "empty.jsonl": "", ".old.json": "[]"}
    (folder := tmp_path / "cases").mkdir()
    for name, text in files.items():
        (folder / name).write_text(text)
    report = answer("cases", "import", folder, "--out", folder / "set.jsonl")
    assert report["cases"] == 2
    assert report["not_read"] == [
        f"{folder}/{n}" for n in (".old.json", "empty.jsonl", "more.xlsx")
    ]
    (folder / "b.CSV").write_text("a,b\n1,2\n")
    assert "has no header" in refusal("cases", "import", folder / "b.CSV", "--out", tmp_path / "s")


@pytest.mark.parametrize(("separator", "code"), [(", ", "x = 1"), (",", " x = 1")])
def test_a_space_after_each_separator_is_no_indent(separator, code):
    ((_, read),) = rows(f"instruction{separator}ground_truth\nSet x, x = 1\n", "a.csv")
    assert read()["ground_truth"] == code
