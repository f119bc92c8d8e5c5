"""What was released keeps working. As a script, this pins new flags, keys and fields.

Python names are pinned by hand, and only those that the user docs show.
"""

import dataclasses
import inspect
import json
import shutil
from pathlib import Path

import click
import command_reference as reference
import pydantic
from support.repos import cli, git

import editgate
import editgate.testing
from editgate.cases import Case
from editgate.evals.runs import Result, Run
from editgate.policy.load import load_policy
from editgate.proxy import Proxy
from editgate.verdict import CheckRun

RELEASED = Path(__file__).parents[1] / "data/released"
SURFACE = RELEASED / "surface.txt"


def signature(name, function):
    yield f"python {name}"
    given = inspect.signature(function).parameters.values()
    for place, parameter in enumerate(p for p in given if p.name not in ("self", "cls")):
        by_place = parameter.kind is not parameter.KEYWORD_ONLY
        yield f"python {name}({parameter.name}{f' at {place}' * by_place})"
        if parameter.default is not parameter.empty:
            yield f"python {name}({parameter.name} is optional)"


def python_names(name, thing):
    if inspect.isfunction(thing):
        yield from signature(name, thing)
        return
    yield f"python {name}"
    if not inspect.isclass(thing) or issubclass(thing, pydantic.BaseModel):
        return
    if dataclasses.is_dataclass(thing):
        fields = (field.name for field in dataclasses.fields(thing))
        yield from (f"python {name}.{field}" for field in fields if field[0] != "_")
    for member, value in vars(thing).items():
        if member[0] != "_" or (member == "__init__" and not dataclasses.is_dataclass(thing)):
            yield from python_names(f"{name}.{member}", getattr(value, "__func__", value))


def model_fields(title, model):
    schema = model.model_json_schema()

    def walk(prefix, node, seen):
        if (name := node.get("$ref", "").rpartition("/")[2]) and name not in seen:
            yield from walk(prefix, schema["$defs"][name], {*seen, name})
        yield from (f"{prefix} = {value}" for value in node.get("enum", ()))
        for inner in (*node.get("anyOf", ()), *filter(None, [node.get("items")])):
            yield from walk(prefix, inner, seen)
        for key, inner in node.get("properties", {}).items():
            yield f"{prefix}.{key}"
            yield from walk(f"{prefix}.{key}", inner, seen)

    yield from walk(title, schema, set())


def python_surface():
    for module in (editgate, editgate.testing):
        for name in module.__all__:
            yield from python_names(f"{module.__name__}.{name}", getattr(module, name))
    yield from signature("editgate.proxy.Proxy", Proxy)


def surface():
    for ctx in reference.contexts():
        yield f"command {ctx.command_path}"
        options = (param for param in ctx.command.params if isinstance(param, click.Option))
        yield from (f"command {ctx.command_path} {flag}" for o in options for flag in o.opts)
    finding = editgate.Finding("code", "message")
    verdict = editgate.Verdict(
        "rejected", "", (finding,), checks=(CheckRun("a", "test", "failed"),)
    )
    documents = {
        "verdict": verdict.to_json(),
        "finding": verdict.to_json()["findings"][0],
        "check": verdict.to_json()["checks"][0],
        "outcome": editgate.Outcome("id", "instruction").to_json(),
    }
    yield from (f"json {name}.{key}" for name, keys in documents.items() for key in keys)
    for title, model in {
        "policy": editgate.Policy,
        "case": Case,
        "run": Run,
        "result": Result,
    }.items():
        yield from model_fields(f"json {title}", model)


def test_nothing_that_was_released_is_gone():
    assert sorted(set(SURFACE.read_text().splitlines()) - {*python_surface(), *surface()}) == []


def test_every_flag_key_and_field_is_pinned():
    assert sorted(set(surface()) - set(SURFACE.read_text().splitlines())) == [], (
        "run `make reference`"
    )


def within(old, new):
    """Whether `new` has all that `old` had. It may have more keys."""
    if isinstance(old, dict):
        return all(key in new and within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(within, old, new))
    return old == new


def test_a_version_1_store_opens_whole(repo):
    (repo / ".git/editgate").mkdir()
    shutil.copy(RELEASED / "v1/store.db", repo / ".git/editgate/store.db")
    exported = cli("store", "export", "--repo", repo).stdout.splitlines()
    expected = (RELEASED / "v1/store.jsonl").read_text().splitlines()
    assert len(expected) == 3
    assert within([*map(json.loads, expected)], [*map(json.loads, exported)])
    for task in map(json.loads, exported):
        settled = [r for r in task["reviews"] if r["state"] in ("approved", "rejected")]
        for key in ("attempt", "state", "person", "note"):
            assert [one[key] for one in task["decisions"]] == [one[key] for one in settled]


def test_a_version_1_policy_means_what_it_meant():
    meaning = load_policy(RELEASED / "v1/editgate.yaml").model_dump(mode="json")
    assert within(json.loads((RELEASED / "v1/editgate.json").read_text()), meaning)


def test_a_version_1_eval_set_opens_whole_and_runs(repo, tmp_path):
    original = RELEASED / "v1/cases.jsonl"
    written = shutil.copy(original, tmp_path / "cases.jsonl")
    cases = [json.loads(line) for line in original.read_text().splitlines()]
    for step in ("--add", "--remove"):  # each writes the set again
        assert cli("cases", "tag", written, cases[0]["id"], step, "seen").exit_code == 0
    assert within(cases, [json.loads(line) for line in written.read_text().splitlines()])

    git(repo, "fetch", "-q", RELEASED / "v1/history.bundle", "main")
    arguments = ("--agent", "reference", "--repo", repo, "--json", "--allow-process")
    result = json.loads(cli("eval", "run", original, *arguments).stdout)
    assert (result["cases"], result["passed"]) == (5, 3)  # two are open: nobody solved them


if __name__ == "__main__":
    pinned = SURFACE.read_text().splitlines() if SURFACE.exists() else []
    SURFACE.write_text("".join(f"{line}\n" for line in sorted({*pinned, *surface()})))
