"""A dashboard on a real repository, and a client that uses it as a browser would."""

import html
import re

from starlette.testclient import TestClient

from editgate.cases import Case, merge
from editgate.evals.runs import Result, Run, Runs, Variant
from editgate.loop import Reply, Task
from editgate.web import dashboard
from support.loop import new_file

TOKEN = "a-token-for-these-tests"
OVERFLOW = "document.documentElement.scrollWidth - innerWidth"
MARKUP = "\"'></pre></title></svg><script>document.title='ran'</script><img src=x id=planted>"


class Visitor(TestClient):
    def __init__(self, gate, address="127.0.0.1", **options):
        app = dashboard(gate, **options)
        super().__init__(app, base_url="http://localhost", client=(address, 1))

    def read(self, path):
        response = self.get(path)
        assert response.status_code == 200, response.text
        return words(response)

    def submit(self, page, action, headers=None, **fields):
        """Post to the page's form whose action has this text, with its hidden fields."""
        forms = re.findall(r"(?s)<form.*?</form>", self.get(page).text)
        form = next(form for form in forms if action in form)
        target = next(t for t in re.findall(r'action="(.*?)"', form) if action in t)
        hidden = dict(re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', form))
        return self.post(html.unescape(target), data=hidden | fields, headers=headers)


def words(response):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


def work(gate, *edits, instruction="Fix mean", model="small"):
    task = Task(gate, instruction, model=model)
    for edit in edits:
        task.finish(edit, reply=Reply(str(edit), model=model, prompt=instruction))
    return task.outcome


def held(gate, name="a.py", content="x = 1\n", **options):
    """The page of a review that waits."""
    return f"/reviews/{work(gate, new_file(f'risky/{name}', content), **options).id}.1"


def add_case(gate, name="one", **fields):
    case = Case(**{"id": name, "instruction": f"Write {name}", "ground_truth": "x = 1"} | fields)
    merge(gate.repo.root / "evals/set.jsonl", [case])
    return case


def add_run(gate, name, statuses, agent="model", **fields):
    """`statuses` pairs each case with its answer's status."""
    runs, planned = Runs(gate.repo.state), {case.id: case.digest for case, _ in statuses}
    head = {"started": "2026-01-01T00:00:00+00:00", "set": "evals/set.jsonl", "set_hash": "0"}
    runs.create(Run(id=name, planned=planned, variant=Variant(agent=agent), **head))
    for case, status in statuses:
        runs.add(name, Result(case=case.id, digest=case.digest, status=status, **fields))
    return runs
