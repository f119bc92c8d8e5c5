"""Weighs an answer from the sandbox with what the project's source says: proven, likely or fine."""

import re
import sys
from dataclasses import dataclass, field
from typing import Any

from editgate.checks.context import CheckContext
from editgate.languages.python.references.affected import Affected, spelling
from editgate.languages.python.references.checker import roots
from editgate.languages.python.references.questions import Question
from editgate.languages.references import Broken

_FOR_READING = r"(^|/)(docs?|examples?|samples?)/"
_MANIFEST = r"pyproject\.toml|setup\.(py|cfg)|requirements.*\.(txt|in)|tox\.ini"
_CODES = {"declared": "undeclared", "coroutine": "never-awaited"}


@dataclass
class Weighing:
    context: CheckContext
    affected: Affected
    _makers: dict[str, list[str]] = field(default_factory=dict)

    def broken(self, question: Question, answer: dict[str, Any]) -> Broken | None:
        kind, verdict, name = question.ask["kind"], answer["verdict"], question.name
        changed = self.affected.lost | self.affected.reshaped
        # The change has taken away or reshaped the very thing, which settles a doubt.
        stranded = not changed.isdisjoint([*re.split("[.:]", name), answer.get("owner")])
        stranded |= bool(question.ask.get("global")) and self._lost_within(question)
        if verdict == "unknown":
            telling = answer.get("unloadable") or stranded
            verdict = "likely" if telling and question.said else "fine"
        if verdict == "fine" or (question.ask.get("global") and not stranded):
            return None  # an undefined name in changed code is the linter's business
        if kind == "module" and not stranded:
            verdict = self._package(name, answer) if verdict == "broken" else "fine"
        elif kind == "member" and verdict == "likely":
            verdict = self._member(question, answer, stranded)
        elif kind == "member" and self._is_patched_in(question):
            verdict = "fine"
        elif stranded and kind != "anyones":
            verdict = "broken"
        if verdict == "fine":
            return None
        proven = verdict == "broken" and (stranded or not re.search(_FOR_READING, question.path))
        return Broken(
            _CODES.get("coroutine" if answer.get("coroutine") else kind, "reference"),
            answer.get("message") or f"{question.said}.",
            question.path,
            question.line or None,
            answer.get("hint", ""),
            name,
            "reject" if proven else "warn",
        )

    def _lost_within(self, question: Question) -> bool:
        """Whether the change took such a definition out of that file, as from inside a function."""
        files = (file for file in self.context.change if file.path == question.path)
        heading = re.compile(rf"\b(def|class) {question.name}\b")
        return any(heading.search(line) for file in files for line in file.removed.values())

    def makers(self, name: str) -> list[str]:
        """The files in which a member of this name could be made."""
        if name not in self._makers:
            making = rf"""(def|class) {name}\b|["']{name}["']|\.{name}\s*(,.*|:.*)?=(?!=)"""
            making += rf"|(?m:^\s*{name}\s*(:|=(?!=)))|(Namespace|Mock|dict)\(.*\b{name}="
            self._makers[name] = self._matching(name, making)
        return self._makers[name]

    def _member(self, question: Question, answer: dict[str, Any], stranded: bool) -> str:
        """For an attribute that the class lacks, but that an object of it could still have."""
        if answer.get("open"):
            return "broken" if stranded and not self.makers(question.name) else "fine"
        if answer.get("exact"):
            return "fine" if self._is_patched_in(question) else "broken"
        if self.makers(question.name):  # a mixin's host, or the object's real class
            return "broken" if stranded and "message" in answer else "fine"
        if stranded:
            return "broken"
        return "likely" if answer.get("foreign") or "message" not in answer else "broken"

    def _is_patched_in(self, question: Question) -> bool:
        name = question.name
        storing = (
            rf"""(?<!\bself)\.{name}\s*=(?!=)|\bglobal\b.*\b{name}\b|setattr\(.*["']{name}["']"""
        )
        return bool(self._matching(name, storing))

    def _matching(self, name: str, pattern: str) -> list[str]:
        files = (
            (path, self.context.head.read(path)) for path in spelling(self.context.head, {name})
        )
        return [path for path, file in files if file and re.search(pattern, file.text)]

    def _package(self, module: str, answer: dict[str, Any]) -> str:
        """One that is missing here is not invented if the project knows of it in another way."""
        base, head = self.context.base, self.context.head
        top, last = module.partition(".")[0], module.rpartition(".")[2]
        folders = roots(self.context, head, self.affected.edited)
        own = any(top in head.names(folder) for folder in folders)
        if answer["inner"]:  # the package is there, and lacks this part
            built = own and last.startswith("_") and spelling(head, {last}, ":!*.py")
            return "likely" if built or re.search(r"_version$|_pb2", last) else "broken"
        # A program may set up a path of its own, and each system has other standard modules.
        there = re.compile(rf"(^|/){top}(\.(pyx?|c|cpp|rs)$|/)")
        if top in sys.stdlib_module_names or any(map(there.search, head.paths())):
            return "fine"
        spelt = {top, top.replace("_", "-"), top.lower(), top.capitalize()}
        if spelling(base, spelt, "*") or spelling(head, spelt, ":!*.py"):
            return "fine"
        declaring = any(re.search(_MANIFEST, path) for path in self.context.change.paths)
        return "likely" if declaring else "broken"
