"""Fills the demo's dashboard. Answers and token counts are scripted; all the rest really runs."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from editgate.agents import Reply, Turn, Usage
from editgate.cases import Base, Case, Metadata, merge
from editgate.cases.record import to_text
from editgate.demo import bill
from editgate.errors import CheckError
from editgate.evals.replay import Replayer
from editgate.evals.running.evaluate import RunSettings, evaluate
from editgate.evals.runs import Variant
from editgate.gate import Gate
from editgate.loop import Decision, review
from editgate.loop.driver import prompt_for

SMALL, LARGE = "scripted-small", "scripted-large"
PERSON = "the demo's script"
SET = "evals/working.jsonl"

POLICY = f"""\
criteria:
  - name: whole-cents
    forbid: "float("
    message: Money is whole cents. Use integer arithmetic.
  - name: money-needs-a-person
    protect: [shop/tax.py, shop/refund.py]
    severity: review
  - name: no-debug-prints
    forbid: "print("
  - max_changed_lines: 200
retry:
  attempts: 2
  prices:
    - {{model: {SMALL}, input: 1, output: 5}}
    - {{model: {LARGE}, input: 5, output: 25}}
escalate:
  - model: openai:{LARGE}
  - person: {{}}
"""


@dataclass(frozen=True)
class Bugfix:
    """A one-line function with a bug, and the answers that the script gives, in turn."""

    signature: str
    body: str
    instruction: str
    test: str  # fails at first
    model: str
    answers: tuple[str, ...]
    then: str = ""  # what a person does: approve, reject or undo
    note: str = ""

    @property
    def name(self) -> str:
        return self.signature.partition("(")[0]

    @property
    def path(self) -> str:
        return f"shop/{self.name}.py"

    @property
    def must_pass(self) -> str:
        return f"tests/test_shop.py::test_{self.name}"

    def edit(self, body: str) -> str:
        old, new = f"    return {self.body}\n", f"    return {body}\n"
        return f"{self.path}\n<<<<<<< SEARCH\n{old}=======\n{new}>>>>>>> REPLACE\n"


# fmt: off
BUGFIXES = (
    Bugfix("total(lines)", "sum(price for price, _ in lines)", "The total ignores quantities.",
          "total([(200, 3)]) == 600", SMALL,
          ("sum(price * quantity for price, _ in lines)", "sum(price * n for price, n in lines)")),
    Bugfix("tax(cents)", "cents * 19 // 100", "Round tax to the nearest cent.",
          "tax(150) == 29", LARGE, ("(cents * 19 + 50) // 100",),
          "approve", "Matches the invoices."),
    Bugfix("points(cents)", "cents // 100", "Give points for part of a dollar too.",
          "points(150) == 2", SMALL, ("round(float(cents) / 100)",) * 3,
          "reject", "It has to round up, and in whole cents."),
    Bugfix("shipping(cents)", "0 if cents > 5000 else 490", "Shipping is free from $50 exactly.",
          "shipping(5000) == 0", LARGE, ("0 if cents >= 5000 else 490",)),
    Bugfix("split(cents, n)", "[cents // n] * n", "Splitting a bill loses cents. Share them out.",
          "split(1001, 3) == [334, 334, 333]", SMALL,
          ("[cents // n + cents % n] + [cents // n] * (n - 1",
           "[cents // n + cents % n] + [cents // n] * (n - 1)",
           "[cents // n + (i < cents % n) for i in range(n)]")),
    Bugfix("weight(text)", "int(text)", "Accept weights with a decimal point.",
          'weight("1.5") == 1.5', LARGE, ("float(text)", "float(text.strip())", "float(text)"),
          "approve", "A weight is not money: the rule is too wide."),
    Bugfix("discount(cents, off)", "cents - off", "A discount must not take a price below zero.",
          "discount(300, 500) == 0", SMALL, ("max(cents - off, 0)",)),
    Bugfix("coupon(code)", 'code == "WELCOME"', "Accept a coupon code however it is typed.",
          'coupon(" welcome ")', LARGE,
          ('code.upper() == "WELCOME"', 'code.strip().upper() == "WELCOME"')),
    Bugfix("price(cents)", 'f"${cents / 100}"', "Always show prices with two decimals.",
          'price(150) == "$1.50"', SMALL,
          ('f"${cents / 100:.2f"', 'f"${float(cents) / 100:.2f}"', 'f"${cents / 100:.2}"')),
    Bugfix("refund(paid, asked)", "asked", "Never refund more than was paid.",
          "refund(500, 900) == 500", SMALL, ("min(paid, asked)",)),
    Bugfix("slug(title)", 'title.replace(" ", "-")', "Make product addresses lower case.",
          'slug("Red Mug") == "red-mug"', SMALL, ('title.lower().replace(" ", "-")',), "undo"),
    Bugfix("in_stock(have, want)", "have > want", "The last item in stock cannot be bought.",
          "in_stock(1, 1)", LARGE, ("have >= want",)),
)
# For each case, its reference and then the answers of SMALL and LARGE. The last has no test.
EVAL = {
    "discount": ("max(cents - off, 0)", "max(cents - off, 0)", "max(cents - off, 0)"),
    "total": ("sum(price * n for price, n in lines)", "sum(price * n for price, _ in lines)",
              "sum(price * n for price, n in lines)"),
    "coupon": ('code.strip().upper() == "WELCOME"', 'code.upper() == "WELCOME"',
               'code.strip().upper() == "WELCOME"'),
    "slug": ('title.lower().replace(" ", "-")', '"-".join(title.lower().split())',
             'title.casefold().replace(" ", "-")'),
}
# fmt: on


def create(root: Path) -> None:
    imports = "".join(sorted(f"from shop.{c.name} import {c.name}\n" for c in BUGFIXES))
    tests = "".join(f"\n\ndef test_{c.name}():\n    assert {c.test}\n" for c in BUGFIXES)
    passing = "\n\ndef test_small_orders_pay_shipping():\n    assert shipping(100) == 490\n"
    files = {c.path: f"def {c.signature}:\n    return {c.body}\n" for c in BUGFIXES}
    files |= {"shop/__init__.py": "", "tests/test_shop.py": imports + passing + tests}
    files |= {"pyproject.toml": bill.FILES["pyproject.toml"], "editgate.yaml": POLICY}
    bill.create(root, files)


def fill(gate: Gate, python: str, say: Callable[[str], None]) -> None:
    cases = _cases(gate)
    merge(gate.repo.root / SET, cases)
    for bugfix in BUGFIXES:
        say(f"{_work(gate, bugfix):<9} {bugfix.instruction}")
    with Replayer(gate.repo.root, python=python) as replayer:
        for model in (SMALL, LARGE):
            # The code that runs is the script's own, so it needs no sandbox.
            settings = RunSettings(model, set_name=SET)
            run = evaluate(replayer, cases, Variant(agent=model), settings, _scripted_agent(model))
            passed = sum(result.passed for result in run.results)
            say(f"{'eval':<9} {model} passed {passed} of {len(cases)} cases.")


def _work(gate: Gate, bugfix: Bugfix) -> str:
    task = bill.task(gate, bugfix.instruction, bugfix.model, bugfix.path, bugfix.must_pass)
    decision: Decision | None = None
    for body in bugfix.answers:
        model = LARGE if task.step else bugfix.model
        reply = _reply(model, prompt_for(task, decision), bugfix.edit(body))
        decision = task.finish(reply.edit, reply=reply)
        if decision.verdict.status == "error":
            raise CheckError(decision.feedback)
    if bugfix.then == "undo":
        task.undo()
    elif bugfix.then:
        settle = review.approve if bugfix.then == "approve" else review.reject
        return settle(gate, task.id, person=PERSON, note=bugfix.note).outcome.status
    return task.outcome.status


def _reply(model: str, prompt: str, text: str) -> Reply:
    return Reply(text, model=model, usage=Usage(len(prompt) * 8, len(text) * 4), prompt=prompt)


def _cases(gate: Gate) -> list[Case]:
    repo, head = gate.repo, gate.repo.tree("HEAD")
    cases: list[Case] = []
    for bugfix in (bugfix for bugfix in BUGFIXES if bugfix.name in EVAL):
        reference = gate.read(bugfix.edit(EVAL[bugfix.name][0]), head)
        tested = bugfix.name != list(EVAL)[-1]
        case = Case(
            id=bugfix.name,
            origin="demo",
            status="candidate" if cases else "approved",
            instruction=bugfix.instruction,
            ground_truth=to_text(head.patch_to(head.with_files(reference.after))),
            form="patch",
            fail_to_pass=(bugfix.must_pass,) if tested else (),
            base=Base(commit=repo.head()),
            metadata=Metadata(file=bugfix.path, tags=("scripted", "bug" if tested else "no-tests")),
        )
        cases.append(case)
    return cases


def _scripted_agent(model: str) -> Callable[[Turn], Reply]:
    def agent(turn: Turn) -> Reply:
        bugfix = next(bugfix for bugfix in BUGFIXES if bugfix.instruction == turn.instruction)
        return _reply(model, turn.prompt, bugfix.edit(EVAL[bugfix.name][1 + (model == LARGE)]))

    return agent
