"""What a model copies into a file by mistake: line numbers, escapes, tool tags and fences."""

import html
import re
from collections.abc import Iterator
from itertools import groupby

from editgate.edits.fences import fence_in
from editgate.edits.paths import is_markdown, is_prose
from editgate.edits.text import BOM, split
from editgate.errors import DamagingEdit

_TELLING = 3  # characters; a shorter line, such as a bracket, may come from anywhere
_NUMBERED = re.compile(r"([ \t]*L?)(\d{1,7})(\t|→| ?[|│] ?|: ?| +|$)(.*)")
_TABLES = (".tsv", ".tab", ".csv", ".psv", ".dat", ".tbl", ".txt", ".out", ".log", ".snap")
_TEMPLATES = (".xml", ".j2", ".jinja", ".jinja2", ".tmpl", ".prompt", ".snap")
_ESCAPED_BREAK = re.compile(r"(?:\\+r)?(?<!\\)\\+n|\\+r\\+n")
_STRING = re.compile(r""""(?:[^"\\]|\\.)*+"|(?<!\w)'(?:[^'\\]|\\.)*+'|`[^`]*+`""")
_BREAK_IN_CODE = re.compile(r"\\n(?:\\[nrt]|\s|$)")
_TOOL_TAGS = (
    r"(?:\w+:)?(?:(?:final_)?file_(?:content|text)|environment_details|system-reminder|"
    r"write_to_file|replace_in_file|attempt_completion|task_progress|"
    r"tool_(?:call|use|result|response|output)s?|function_(?:call|result)s?)"
)
# These are also ordinary elements, so they count only when they close nothing.
_FIELD_TAGS = r"(?:\w+:)?(?:content|file|invoke|parameter|function|arg_value|new_str\w*|diff)"
_TOOL_TAG = re.compile(rf"</?({_TOOL_TAGS})(?: [^<>]*)?>|<[|\uff5c]([\w\u2581]+)[|\uff5c]>")
_CLOSER = re.compile(rf"</({_TOOL_TAGS}|{_FIELD_TAGS})>$")


def without_fence(path: str, old: str, content: str) -> str:
    """The content of a whole write, without a fence that stands round all of it."""
    lines = content.strip().split("\n") if content.lstrip()[:3] in ("```", "~~~") else []
    if len(lines) < 2 or old.lstrip(BOM).lstrip()[:3] in ("```", "~~~"):
        return content
    opener, closer = fence_in(lines[0]), fence_in(lines[-1])
    if not (opener and closer and not closer.info and closer.marks.startswith(opener.marks)):
        return content
    inner = [fence for line in lines[1:-1] if (fence := fence_in(line))]
    if inner and not inner[0].info and opener.pairs_with(inner[0]):
        return content  # two blocks, and not one
    document = opener.language in ("markdown", "md", "mdx")
    if is_markdown(path) and not (document or (not opener.info and lines[1].startswith("# "))):
        return content  # a page that is one code block
    return "".join(f"{line}\n" for line in lines[1:-1])


def refuse_debris(path: str, old: str, new: str) -> None:
    """Raises if `new` has something that belongs to the conversation, and `old` did not."""
    before, after = split(old.removeprefix(BOM)), split(new.removeprefix(BOM))
    known = set(map(str.strip, before))
    came = [line.rstrip("\r") for line in after if line.strip() not in known]
    if not any(map(str.strip, came)):
        return
    gone = {line for line in known.difference(map(str.strip, after)) if len(line) >= _TELLING}
    whole = len(came) == len(after)
    if line := _numbered(path, came, gone, whole and not _is_numbered(before)):
        what = "the line numbers of a file viewer. Leave them out"
    elif line := _escaped(came, gone, new):
        what = "text that is escaped twice. Write real line breaks and plain characters"
    elif line := next(_tags(path, came, old, new), None):
        what = "the tags of a tool call or its result. Send only the file's own content"
    elif line := _fence(path, came, new):
        what = "a code fence that is no part of it. Send only the file's own content"
    else:
        return
    raise DamagingEdit("malformed", f"{path} would hold {what}.", path, detail=line[:200])


def _runs(lines: list[str]) -> Iterator[list[re.Match[str]]]:
    """Neighbouring lines that begin with rising numbers."""
    found = [(at, m) for at, line in enumerate(lines) if (m := _NUMBERED.fullmatch(line))]
    for _, run in groupby(found, lambda item: int(item[1][2]) - item[0]):
        yield [match for _, match in run]


def _is_numbered(lines: list[str]) -> bool:
    return bool(lines) and 2 * sum(map(len, _runs(lines))) > len(lines)


def _numbered(path: str, came: list[str], gone: set[str], whole: bool) -> str | None:
    for run in _runs(came):
        lead, _, divider, _ = run[0].groups()
        cat_n = divider == "→" or (divider == "\t" and len(lead) > 1)
        if path.endswith(_TABLES) and not cat_n and not (gone and divider != "\t"):
            continue  # a column of ids
        texts = [text for match in run if len(text := match[4].strip()) >= _TELLING]
        copied = sum(text in gone for text in texts)
        if divider.strip() in ("", ":") and divider != "\t":  # also a list, or keys of a mapping
            enough = len(run) > 1 and 2 * copied >= len(texts) > 0 and not path.endswith(".txt")
        else:
            all_of_it = whole and 2 * len(run) > len(came)
            enough = (len(run) > 1 or cat_n) and (copied > 0 or all_of_it)
        if enough:
            return run[0][0]
    return None


def _escaped(came: list[str], gone: set[str], new: str) -> str | None:
    bare_quotes, one_line = '"' in new.replace('\\"', ""), "\n" not in new.strip()
    entities = [html.escape(mark) for mark in "<>" if mark not in new]
    for line in came:
        if "\\" not in line and "&" not in line:
            continue
        plain = line.replace('\\"', '"')
        pieces = map(str.strip, _ESCAPED_BREAK.split(plain.replace("\\t", "\t")))
        code = _STRING.sub("", plain)  # in a string, an escape is at home
        if "\\n" in (plain if one_line else code) and not gone.isdisjoint(pieces):
            return line
        if one_line and code.count("\\n") > 1 and _BREAK_IN_CODE.search(code):
            return line
        if '\\"' in line and not bare_quotes and plain.strip() in gone:
            return line
        if any(entity in line for entity in entities) and html.unescape(line).strip() in gone:
            return line
    return None


def _tags(path: str, came: list[str], old: str, new: str) -> Iterator[str]:
    """A file may speak of these tags. They have leaked if they frame it or close nothing."""
    first, last = new.lstrip().partition("\n")[0].strip(), new.rstrip().rpartition("\n")[2].strip()
    may_be_a_prompt = (is_prose(path) and not old) or path.endswith(_TEMPLATES)
    for line in map(str.strip, came):
        if "<" not in line:
            continue
        closer = _CLOSER.search(line) if line == last else _CLOSER.match(line)
        if closer and f"<{closer[1]}" not in new and closer[0] not in old:
            yield line
        tag = _TOOL_TAG.match(line) if line == first else None
        if line == last:
            tag = next((m for m in _TOOL_TAG.finditer(line) if m.end() == len(line)), tag)
        if tag and not may_be_a_prompt and (tag[1] or tag[2]) not in old:
            yield line
        if line == first and line.startswith("<![CDATA["):
            yield line


def _fence(path: str, came: list[str], new: str) -> str | None:
    if is_markdown(path) or "```" not in new:
        return None
    lines = new.strip().split("\n")
    unpaired = sum(line.lstrip().startswith("```") for line in lines) % 2
    edges = [lines[0]] * (unpaired or not is_prose(path)) + [lines[-1]] * unpaired
    return next((x for x in edges if x.startswith("```") and x.rstrip("\r") in came), None)
