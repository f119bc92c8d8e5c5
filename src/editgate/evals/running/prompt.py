"""What an agent is told about a case. Only the base is read, never the hidden tests."""

from editgate.cases import Case
from editgate.evals import context
from editgate.evals.runs import Variant
from editgate.loop.prompt import first_prompt
from editgate.workspace import Tree

_CHARACTERS_A_TOKEN = 4


def prompt_for(case: Case, tree: Tree, variant: Variant, pad: int = 0) -> str:
    shown = []
    if "api" in variant.context and (summary := context.api_summary(tree, case.files)):
        shown.append(f"The project's API:\n\n{summary}")
    if "case" in variant.context and case.context:
        as_it_is = case.form == "patch"
        shown.append(case.context if as_it_is else context.section(case.files[0], case.context))
    if "files" in variant.context or ("case" in variant.context and not case.context):
        shown.append(context.whole_files(tree, case.files))
    room = pad * _CHARACTERS_A_TOKEN - len(case.instruction) - sum(map(len, shown))
    shown.insert(0, context.padding(tree, case.files, room))
    if variant.rules:
        shown.insert(0, f"The project's rules:\n\n{variant.rules}")
    code = "\n\n".join(part.strip() for part in shown if part)
    if case.form == "patch":
        return first_prompt(case.instruction, tree, (), case.must_pass, code)
    return "\n\n".join(filter(None, [case.instruction.strip(), code, how_to_answer(case)]))


def how_to_answer(case: Case) -> str:
    """For the cases that are answered with code rather than an edit."""
    if case.form == "file":
        return f"Answer with the whole of {case.files[0]} in one fenced code block."
    return "Answer with only the new or changed code, in one fenced code block."
