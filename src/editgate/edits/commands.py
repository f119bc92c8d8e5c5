"""Which of an agent's tool calls can write files without saying which."""

import re
from typing import Any

# Tools that are known to write nothing.
READERS = {
    *("read", "read_file", "read_files", "read_many_files", "view", "view_image"),
    *("glob", "grep", "search", "search_files", "search_file_content"),
    *("ls", "list", "list_dir", "list_directory", "list_files"),
    *("webfetch", "web_fetch", "websearch", "web_search"),
    *("toolsearch", "todoread", "todowrite", "update_plan"),
}
_ONLY_READS = re.compile(
    r"\s*(cd|ls|cat|head|tail|wc|grep|rg|pwd|echo|which|stat|file|diff|tree|nl|cut|true"
    r"|git (log|diff|show|status|blame|grep|ls-files|rev-parse)|sed -n '?[\d,]+p'?)(\s.*)?"
)


def command_of(arguments: Any) -> str:
    given = (
        (arguments.get("command") or arguments.get("cmd")) if isinstance(arguments, dict) else ""
    )
    return " ".join(map(str, given)) if isinstance(given, list) else str(given or "")


def may_write(tool: str, arguments: Any) -> bool:
    if tool.lower() in READERS:
        return False
    command = re.sub(r"2>(&1|\s*/dev/null)", "", command_of(arguments))
    if not command or re.search(r"[>`]|[$<]\(|--output|--pre\b| -o\b", command):
        return True
    return not all(_ONLY_READS.fullmatch(part) for part in re.split(r"&&|\|\||[|;&\n]", command))


def outlives_its_call(arguments: Any) -> bool:
    named = ("run_in_background", "is_background")
    flagged = isinstance(arguments, dict) and any(map(arguments.get, named))
    return flagged or bool(re.search(r"(?<![&>])&(?![&>])", command_of(arguments)))
