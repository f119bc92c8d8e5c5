"""Settles suspected references against the real objects. Each kind of question is a method here.

A route is a module's name and then attributes. In it, `()` is an instance of the class before it,
`(?)` an instance of that class or a subclass, `?` such a class, and `super()` its parents.
"""

from __future__ import annotations

import builtins
import contextlib
import importlib
import importlib.util
import inspect
import json
import os
import re
import signal
import sys
import traceback
from types import FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from . import hints, objects

Answer = dict[str, Any]
FINE: Answer = {"verdict": "fine"}
_IMPORT_SECONDS = 30


class Unknown(Exception):
    """The object cannot be reached without running the program."""


class Unloadable(Unknown):
    """Its module is a script, or does not import here."""


class Instance(NamedTuple):
    kinds: list[type]  # it is of one of these
    exact: bool
    only_the_class: bool = False


class LookUp:
    def __init__(self, request: dict[str, Any]) -> None:
        self._root, self._scripts = os.path.realpath(request["root"]), request["scripts"]
        self._django = request["django"]
        self._failed: dict[str, BaseException] = {}  # importing these again would take as long
        sys.path[:0] = [os.path.join(self._root, folder) for folder in request["roots"]]
        sys.path += [os.path.join(self._root, folder) for folder in request["beside"]]

    def answer(self, question: dict[str, Any]) -> Answer:
        try:
            for module in question["modules"]:
                with contextlib.suppress(Unknown):
                    self._import(module)
            found: Answer = getattr(self, question["kind"])(question)
        except Exception as error:  # the project's objects may raise anything when looked at
            return {"verdict": "unknown", "unloadable": isinstance(error, Unloadable)}
        return found

    def module(self, question: dict[str, Any]) -> Answer:
        """Whether a module is there. It is found, not imported."""
        parts = question["name"].split(".")
        for size in range(1, len(parts) + 1):
            name, parent = ".".join(parts[:size]), ".".join(parts[: size - 1])
            package = self._import(parent) if parent else None
            plain = package is None or hasattr(package, "__path__")
            if name not in sys.modules and not (plain and importlib.util.find_spec(name)):
                others = hints.submodules(package) if package else sys.modules
                hint = hints.nearest(parts[size - 1], None, (m for m in others if "." not in m))
                return _broken(f"There is no module `{name}`.", hint) | {"inner": size > 1}
        return FINE

    def member(self, question: dict[str, Any]) -> Answer:
        name, owner = question["name"], self._reach(question, question["route"])
        if isinstance(owner, Instance):
            return self._of_instance(owner, name)
        if hasattr(owner, name) or (question.get("global") and hasattr(builtins, name)):
            return FINE
        if isinstance(owner, ModuleType):
            submodules = hints.submodules(owner)
            if name in submodules:
                return FINE
            hint = hints.nearest(name, owner, submodules)
            return _broken(f"The module `{owner.__name__}` has no `{name}`.", hint)
        if isinstance(owner, type):  # a class may gain attributes later, as a registry does
            return self._of_instance(Instance([owner], True, True), name)
        return self._of_instance(Instance([type(owner)], False), name)

    def call(self, question: dict[str, Any]) -> Answer:
        name, route = question["name"], question["route"]
        try:
            if not route or len(route) < 2:
                raise Unknown
            owner = self._follow(route[:-1])
            name = route[-1]
        except Unloadable:
            raise
        except Unknown:
            owner = self._reach(question, None)
        if name in ("?", "()"):  # `cls(...)`
            return _binding(question, objects.family(owner), sure=False)
        if not isinstance(owner, Instance):
            return _binding(question, [getattr(owner, name)], sure=True)
        bound = (_bound(kind, name, owner.only_the_class) for kind in owner.kinds)
        # An object that is known only by an annotation may be of any class with such a method.
        sure = owner.exact or bool({"(?)", "?", "super()"} & {*(route or ())})
        sure = sure or self.anyones(question) is not FINE
        return _binding(question, [*filter(None, bound)], sure)

    def coroutine(self, question: dict[str, Any]) -> Answer:
        message = f"`{question['name']}` is a coroutine function, and this call is never awaited."
        with contextlib.suppress(Unknown):
            *start, name = question["route"] or [None]
            owner = self._follow(start)
            kinds = owner.kinds if isinstance(owner, Instance) else [owner]
            callee = getattr(kinds[0], name)
            if inspect.iscoroutinefunction(callee):
                return _broken(message, hints.described(name, callee))
        return {"verdict": "likely", "message": message}

    def anyones(self, question: dict[str, Any]) -> Answer:
        """A member of an object whose type is unknown: whether any imported class would do."""
        name, holders = question["name"], objects.holders(question["name"])
        if "call" in question:
            callees = [
                _bound(one, name) if isinstance(one, type) else vars(one)[name] for one in holders
            ]
            return _binding(question, callees, sure=True) if all(callees) else FINE
        if holders or objects.used_elsewhere(name, self._root):
            return FINE
        return _broken(f"The change takes `{name}` away, and no class has it any more.", "")

    def dotted(self, question: dict[str, Any]) -> Answer:
        """A module, or something in one, as a setting or an entry point names it."""
        first, *rest = question["name"].split(".")
        name, found = first, self.module({"name": first})
        if found is not FINE:  # a library that is not installed here is no stale name
            return found | {"verdict": "likely"}
        for index, part in enumerate(rest):
            if self.module({"name": f"{name}.{part}"}) is not FINE:
                steps = (
                    self.member({"route": [name, *rest[index:n]], "name": rest[n]})
                    for n in range(index, len(rest))
                )
                return next((step for step in steps if step is not FINE), FINE)
            name += f".{part}"
        return FINE

    def alone(self, question: dict[str, Any]) -> Answer:
        """Whether a module imports by itself, in a process that has imported nothing yet."""
        reading, writing = os.pipe()
        if not (child := os.fork()):
            try:
                os.write(writing, json.dumps(self._alone(question["name"])).encode())
            finally:
                os._exit(0)
        os.close(writing)
        os.waitpid(child, 0)
        found: Answer = json.loads(os.read(reading, 65536))
        return found

    def declared(self, question: dict[str, Any]) -> Answer:
        """Whether installing the project brings the library that has this module."""
        from importlib import metadata

        name, owners, needs = question["name"], set(), {}
        for one in metadata.distributions():
            title = _title(one.metadata["Name"] or "")
            needs[title] = one.requires or []
            record = f"\n{one.read_text('RECORD')}"
            if f"\n{name}/" in record or f"\n{name}." in record:
                owners.add(title)
        wanted = list(question["requirements"])
        direct = set(map(_title, wanted))
        for line in wanted:  # which grows on the way
            wanted += [
                one for one in needs.pop(_title(line), ()) if "extra" not in one or "[" in line
            ]
        if not owners or owners & direct:
            return FINE
        message = f"`{name}` is installed here, but the project does not depend on {min(owners)}."
        indirect = question["lazy"] or owners & set(map(_title, wanted))
        hint = "Add it to the dependencies in pyproject.toml, or do without it."
        return _broken(message, hint) | ({"verdict": "likely"} if indirect else {})

    def _alone(self, name: str) -> Answer:
        try:
            self._import(name)
        except Unloadable as failure:
            error = failure.__cause__
            # Other errors may be about this machine: a missing variable, file or library.
            if type(error) in (ImportError, AttributeError, NameError, TypeError) and error:
                said = re.sub(r" \(/.*\)$", "", f"{type(error).__name__}: {error}")[:400]
                steps = (
                    s
                    for s in traceback.extract_tb(error.__traceback__)
                    if s.filename.startswith(self._root)
                )
                way = " imports ".join(
                    f"{os.path.relpath(s.filename, self._root)}:{s.lineno}" for s in steps
                )
                return _broken(f"`import {name}` fails by itself: {said}", way[:1000])
            return {"verdict": "unknown"}
        return FINE

    def _of_instance(self, owner: Instance, name: str) -> Answer:
        first = owner.kinds[0]
        if any(objects.may_have(kind, name) for kind in owner.kinds) or hasattr(first, name):
            return FINE
        mixin = not owner.exact and re.search(r"Mixin|Base|Abstract|Protocol", first.__name__)
        kinds = [*owner.kinds, type(first)] if type(first) is not type else owner.kinds
        hint = hints.nearest(name, first, objects.stored(first))
        found = _broken(f"`{first.__name__}` has no `{name}`.", hint)
        is_open = bool(mixin) or any(map(objects.is_open, kinds))
        if owner.exact and not is_open and not first.__dictoffset__:
            return found  # nothing can be added to such an object
        foreign = not owner.exact and (
            bool(objects.holders(name)) or objects.used_elsewhere(name, self._root)
        )
        return found | {
            "verdict": "likely",
            "open": is_open,
            "foreign": foreign,
            "exact": owner.exact,
        }

    def _reach(self, question: dict[str, Any], route: list[str] | None) -> Any:
        """By its route or, failing that, by the name of the type that the checker gives it."""
        try:
            return self._follow(route or [])
        except Unknown:
            named = [one for one in objects.family(object) if one.__name__ == question.get("type")]
            if not named:
                raise
            return Instance([one for kind in named for one in objects.family(kind)], exact=False)

    def _follow(self, route: list[str]) -> Any:
        if not route:
            raise Unknown
        thing: Any = self._import(route[0])
        for step in route[1:]:
            if step in ("()", "(?)", "?", "super()"):
                if not isinstance(thing, type) or _makes_others(thing):
                    raise Unknown
                kinds = [thing] if step == "()" else objects.family(thing)
                if step == "super()":
                    kinds = [
                        p for kind in kinds for p in kind.__mro__[kind.__mro__.index(thing) + 1 :]
                    ]
                thing = Instance(kinds, step == "()", step == "?")
            elif isinstance(thing, Instance):
                raise Unknown
            elif isinstance(thing, ModuleType) and not hasattr(thing, step):
                thing = self._import(f"{thing.__name__}.{step}")
            else:
                thing = getattr(thing, step)
        return thing

    def _import(self, name: str) -> ModuleType:
        if name in self._scripts:
            raise Unloadable
        if name in self._failed:
            raise Unloadable from self._failed[name]
        signal.alarm(_IMPORT_SECONDS)
        try:
            if settings := self._django:
                self._django, os.environ["DJANGO_SETTINGS_MODULE"] = "", settings
                with contextlib.suppress(Exception):
                    importlib.import_module("django").setup()
            return importlib.import_module(name)
        except BaseException as error:
            self._failed[name] = error
            raise Unloadable from error
        finally:
            signal.alarm(0)


def _broken(message: str, hint: str) -> Answer:
    return {"verdict": "broken", "message": message, "hint": hint}


def _title(requirement: str) -> str:
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement)[0]).lower()


def _makes_others(kind: type) -> bool:
    """Calling such a class may give an object of another, as `Path()` does."""
    return isinstance(kind.__new__, FunctionType) and bool(type.__subclasses__(kind))


def _bound(kind: type, name: str, on_the_class: bool = False) -> Any:
    """A method as an instance has it; None for anything else."""
    member = inspect.getattr_static(kind, name, None)
    if isinstance(member, (classmethod, staticmethod)) or on_the_class or isinstance(member, type):
        return getattr(kind, name, None)
    plain = isinstance(member, FunctionType) or inspect.ismethoddescriptor(member)
    return MethodType(member, object()) if plain and callable(member) else None


def _binding(question: dict[str, Any], callees: list[Any], sure: bool) -> Answer:
    """Broken if the call fits none of them."""
    name, call, errors = question["name"], question["call"], []
    for callee in callees:
        # A wrapper may add arguments, so what it wraps is no proof.
        for wrapped in (False, True):
            signature = inspect.signature(callee, follow_wrapped=wrapped)
            bind = signature.bind_partial if call["more"] else signature.bind
            try:
                bind(*[None] * call["positional"], **dict.fromkeys(call["keywords"]))
            except TypeError as error:
                unknown = [key for key in call["keywords"] if key not in signature.parameters]
                open_ended = any(p.kind == p.VAR_KEYWORD for p in signature.parameters.values())
                errors.append(
                    f"it has no parameter '{unknown[0]}'"
                    if unknown and not open_ended
                    else str(error)
                )
                sure = sure and not wrapped
                break
    if callees and question.get("used") and all(map(inspect.iscoroutinefunction, callees)):
        message = f"`{name}` is a coroutine function, and this call is never awaited."
        return _broken(message, hints.described(name, callees[0])) | {"coroutine": True}
    if not callees or len(errors) < len(callees):
        return FINE
    found = _broken(
        f"This call does not fit `{name}`: {errors[0]}.", hints.described(name, callees[0])
    )
    owner = getattr(callees[0], "__qualname__", "").partition(".")[0]
    return found | {"owner": owner} | ({} if sure else {"verdict": "likely"})


def _time_is_up(*_: object) -> None:
    raise TimeoutError


def main(path: str) -> None:
    with open(path, encoding="utf-8") as file:
        request = json.load(file)
    signal.signal(signal.SIGALRM, _time_is_up)
    look_up, questions, answers = LookUp(request), request["look_up"], {}
    # Those that need a process with nothing imported come first.
    for number in sorted(range(len(questions)), key=lambda n: questions[n]["kind"] != "alone"):
        answers[number] = look_up.answer(questions[number])
    with open(path, "w", encoding="utf-8") as file:
        json.dump({"answers": [answers[number] for number in range(len(questions))]}, file)
    os._exit(0)  # whatever threads an import has started
