import json

import pytest
from support.edits import check

from editgate.edits import MAX_EDIT_BYTES, MAX_EDIT_FILES, is_edit_tool
from editgate.errors import PolicyError
from editgate.policy.load import parse_policy

FILES, CHANGED = {"d/f": "a\nb\n"}, {"d/f": "a\nx\n"}
PATCH = "*** Begin Patch\n*** Update File: d/f\n@@\n-b\n+x\n*** End Patch\n"
HEREDOC = f"apply_patch <<'EOF'\n{PATCH}EOF\n"
EDIT = {"file_path": "d/f", "old_string": "b", "new_string": "x"}
OPERATION = {"type": "update_file", "path": "d/f", "diff": "@@\n-b\n+x\n"}


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("Edit", EDIT | {"replace_all": "false"}),
        ("edit", {"filePath": "d/f", "oldString": "b", "newString": "x"}),
        ("replace", EDIT | {"instruction": "Do it", "expected_replacements": 1}),
        ("edit_file", EDIT),
        ("edit_file", {"path": "d/f", "edits": [{"oldText": "b", "newText": "x"}]}),
        ("write", {"filePath": "d/f", "content": "a\nx\n"}),
        ("write_file", {"file_path": "d/f", "content": "a\nx\n"}),
        ("editor", {"path": "d/f", "old_text": "b", "new_text": "x"}),
        ("file_editor", {"command": "create", "path": "d/f", "file_text": "a\nx\n"}),
        ("replace_in_file", {"path": "d/f", "diff": "--- SEARCH\nb\n=======\nx\n+++ REPLACE"}),
        *[("apply_patch", {key: PATCH}) for key in ("input", "patch", "patchText", "command")],
        ("apply_patch", PATCH),
        ("apply_patch", {"operation": OPERATION}),
        ("shell", {"command": ["apply_patch", PATCH]}),
        ("shell", {"command": ["bash", "-lc", HEREDOC]}),
        ("Bash", {"command": f"apply_patch '{PATCH}'"}),
        ("bash", {"command": "cd d && " + HEREDOC.replace("d/f", "f")}),
        ("exec_command", {"cmd": HEREDOC.replace("d/f", "f"), "workdir": "/project/d"}),
        ("exec", f"// it's small\ntext(await tools.apply_patch({json.dumps(PATCH)}));"),
        ("exec", f"const patch = `{PATCH}`;\nawait tools.apply_patch(patch);"),
        ("exec", f"await tools.exec_command({{cmd: {json.dumps(HEREDOC)}}})"),
    ],
)
def test_each_agents_tool(name, given):
    text = given if isinstance(given, str) else json.dumps(given)
    assert is_edit_tool(name, given) and is_edit_tool(name, text)
    check(FILES, {"type": "tool_use", "name": name, "input": given}, CHANGED)
    check(FILES, json.dumps({"function": {"name": name, "arguments": text}}), CHANGED)


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("Read", {"file_path": "d/f"}),
        ("str_replace_editor", {"command": "view", "path": "d/f"}),
        ("Bash", {"command": "sed -i s/b/x/ d/f"}),
        ("Bash", {"command": HEREDOC.replace("apply_patch", "cat > notes.txt")}),
        ("Bash", {"command": HEREDOC.replace("'", "").replace("+x", "+$X")}),
        ("exec", f"tools.apply_patch(`{PATCH.replace('+x', '+${x}')}`)"),
        ("exec", f"tools.apply_patch({json.dumps(PATCH)}.replace('x', y))"),
    ],
)
def test_what_is_no_readable_edit(name, given):
    assert not is_edit_tool(name, given)
    check(FILES, {"name": name, "input": given}, "no-edit")


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("editor", {"path": "f", "new_text": "x", "insert_line": 1}, {"f": "x\na\na\n"}),
        (
            "file_editor",
            {"command": "insert", "insert_line": 0, "new_str": "x"},
            {"f": "x\na\na\n"},
        ),
        ("file_editor", {"command": "insert", "insert_line": 3, "new_str": "x"}, "no-match"),
        ("file_editor", {"command": "insert", "insert_line": True, "new_str": "x"}, "malformed"),
        ("file_editor", {"command": "str_replace", "old_str": "a\na"}, "malformed"),
        ("file_editor", {"command": "undo_edit"}, "malformed"),
        (
            "replace",
            {"old_string": "a", "new_string": "b", "allow_multiple": True},
            {"f": "b\nb\n"},
        ),
        ("replace", {"old_string": "a", "new_string": "", "expected_replacements": 3}, "no-match"),
        ("Edit", {"old_string": "a", "new_string": None}, "malformed"),
        ("Write", {"content": ["x"]}, "malformed"),
        ("Write", {"content": ""}, {"f": ""}),
        ("NotebookEdit", {}, "malformed"),
    ],
)
def test_fields(name, given, expected):
    check({"f": "a\na\n"}, {"name": name, "input": {"path": "f"} | given}, expected)


def test_a_dry_run_is_not_applied():
    check(FILES, {"name": "edit_file", "input": EDIT | {"dryRun": True}}, "no-edit")


def test_anthropics_objects():
    from anthropic.types import Message, TextBlock, ThinkingBlock, ToolUseBlock

    call = ToolUseBlock(type="tool_use", id="1", name="Edit", input=EDIT)
    draft = ThinkingBlock(type="thinking", thinking=PATCH.replace("+x", "+y"), signature="s")
    text = TextBlock(type="text", text=PATCH)
    check(FILES, call, CHANGED)
    for content in ([draft, text, call], [draft, text]):
        check(FILES, Message.model_construct(content=content, stop_reason="end_turn"), CHANGED)
        check(
            FILES, Message.model_construct(content=content, stop_reason="max_tokens"), "truncated"
        )


def test_openais_objects():
    from openai.types.chat import ChatCompletion
    from openai.types.responses import Response

    function = {"name": "Edit", "arguments": json.dumps(EDIT)}
    message = {"role": "assistant", "tool_calls": [{"type": "function", "function": function}]}
    for reason, expected in (("tool_calls", CHANGED), ("length", "truncated")):
        choices = [{"message": message, "finish_reason": reason}]
        check(FILES, ChatCompletion.construct(choices=choices), expected)
    for item in (
        {"type": "function_call", **function},
        {"type": "custom_tool_call", "name": "apply_patch", "input": PATCH},
        {"type": "apply_patch_call", "operation": OPERATION},
        {"type": "message", "content": [{"type": "output_text", "text": PATCH}]},
    ):
        response = Response.construct(output=[item], text={"format": {"type": "text"}})
        check(FILES, response, CHANGED)
        check(FILES, response.output, CHANGED)
        check(FILES, Response.construct(output=[item], status="incomplete"), "truncated")


def test_a_teams_own_tools():
    policy = b"""
    tools:
      - {name: fs, when: {op: swap}, path: at.file, each: swaps, old: from, new: to}
      - {name: fs, when: {op: remove}, path: at.file, delete: true}
      - {name: save, path: file, content: body}
      - {name: add, path: file, after_line: line, new: body}
      - {name: send, patch: body}
    """
    tools = parse_policy(policy, "p").tools
    at = {"at": {"file": "d/f"}}
    for name, given, expected in [
        ("fs", at | {"op": "swap", "swaps": [{"from": "b", "to": "x"}]}, CHANGED),
        ("fs", at | {"op": "remove"}, {"d/f": None}),
        ("fs", at | {"op": "read"}, "no-edit"),
        ("save", {"file": "d/f", "body": "a\nx\n"}, CHANGED),
        ("save", {"file": "d/f"}, "malformed"),
        ("add", {"file": "d/f", "line": 1, "body": "x"}, {"d/f": "a\nx\nb\n"}),
        ("send", {"body": PATCH}, CHANGED),
    ]:
        assert is_edit_tool(name, given, tools) == (expected != "no-edit")
        check(FILES, {"name": name, "input": given}, expected, tools=tools)
    with pytest.raises(PolicyError, match="`new` goes with"):
        parse_policy(b"tools: [{name: x, path: p, old: o}]", "p")


def test_relative_paths_start_at_the_folder():
    check(FILES, PATCH.replace("d/f", "f"), CHANGED, folder="d")


def test_many_replacements_keep_each_lines_ending():
    call = {"name": "Edit", "input": EDIT | {"new_string": "x\ny", "replace_all": True}}
    check({"d/f": "a\nb\r\nc\n" * 100}, call, {"d/f": "a\nx\r\ny\r\nc\n" * 100})


def test_limits():
    loop = []
    loop.append(loop)
    big = {"name": "Write", "input": {"file_path": "f", "content": "x" * MAX_EDIT_BYTES}}
    many = "".join(f"*** Add File: {n}\n" for n in range(MAX_EDIT_FILES + 1))
    deep = '{"a":' * 100_000
    for edit in (big, f"*** Begin Patch\n{many}*** End Patch", loop, deep):
        check({}, edit, "malformed")
