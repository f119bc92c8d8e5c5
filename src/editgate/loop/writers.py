"""Who writes a task's files: editgate, at the finish, or the agent, as it goes."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from editgate import feedback
from editgate.change import Change
from editgate.errors import DamagingEdit, EditError
from editgate.feedback import NextEdit, OnDisk
from editgate.gate import Gate
from editgate.policy import POLICY_FILE
from editgate.verdict import Verdict
from editgate.workspace import Tree


@dataclass(frozen=True)
class Proposal:
    """What the gate is to judge."""

    base: Tree
    change: Change
    tree: Tree  # the working tree, as far as the task knows it
    verdict: Verdict | None = None  # already given, if the edit could not be applied
    on_disk: OnDisk = "nothing"
    autofix: bool = False


class Writer(ABC):
    def __init__(self, gate: Gate, base: Tree, file: str | None) -> None:
        self.gate, self.base = gate, base
        self._file = file  # the one that a bare code block is meant for

    @abstractmethod
    def tree(self) -> Tree:
        """The files that the next edit is made against."""

    @abstractmethod
    def propose(self, edit: object, finish: bool, tree: Tree | None) -> Proposal: ...

    @abstractmethod
    def whole(self, proposal: Proposal, verdict: Verdict) -> Change:
        """The task's change, from its base up to and including this proposal."""

    @abstractmethod
    def land(self, verdict: Verdict, judge: Callable[[Proposal], Verdict]) -> Verdict:
        """See that a finished change is written. `judge` checks it again if need be."""

    def standstill(self) -> Proposal:
        """For an attempt that has no edit."""
        return Proposal(self.base, Change(), self.base)

    def blocks(self, verdict: Verdict, finish: bool) -> bool:
        return verdict.blocks

    @abstractmethod
    def keep(self, change: Change) -> None:
        """Build on this change from now on."""

    def retry(self, rejected: Change, repair: bool) -> NextEdit:
        """Set where the next edit starts from."""
        return ""

    def _read(self, edit: object, tree: Tree) -> Change:
        if isinstance(edit, EditError):
            raise edit
        if isinstance(edit, Change | None):
            return edit or Change()
        return self.gate.read(edit, tree, file=self._file, as_sent=isinstance(self, AgentWriter))


class BufferedWriter(Writer):
    """editgate writes: edits add up in memory, and land together after the finish check."""

    _change = Change()

    def tree(self) -> Tree:
        return self.base.with_files(self._change.after)

    def propose(self, edit: object, finish: bool, tree: Tree | None) -> Proposal:
        try:
            # Always all edits against the base: an earlier one must not pick the policy.
            whole = self._change.then(self._read(edit, self.tree()))
            if finish and not whole:
                raise EditError("no-edit", "The answer changes nothing.")
        except EditError as error:
            # There is nothing to let through, so even shadow mode has to ask again.
            refusal = replace(self.gate.refusal(error, self.tree()), shadow=False)
            return replace(self.standstill(), verdict=refusal)
        # No autofix halfway, where it would remove an import that awaits its use.
        return Proposal(self.base, whole, self.base, autofix=finish)

    def whole(self, proposal: Proposal, verdict: Verdict) -> Change:
        return verdict.change or self._change

    def land(self, verdict: Verdict, judge: Callable[[Proposal], Verdict]) -> Verdict:
        def again(now: Tree) -> Verdict:
            return judge(Proposal(now, now.unmoved(self.base, verdict.change), now))

        return self.gate.land(verdict, self.base.id, again)

    def blocks(self, verdict: Verdict, finish: bool) -> bool:
        """A review can wait until the whole change is known, since nothing is written before."""
        return verdict.blocks and (finish or verdict.status != "review")

    def keep(self, change: Change) -> None:
        self._change = change

    def retry(self, rejected: Change, repair: bool) -> NextEdit:
        if repair and rejected:
            self.keep(rejected)
            return "draft"
        return "earlier" if self._change else "original"


class AgentWriter(Writer):
    """The agent writes: an edit is judged on the real tree, and so is the finish."""

    def tree(self) -> Tree:
        return self.gate.repo.snapshot()

    def propose(self, edit: object, finish: bool, tree: Tree | None) -> Proposal:
        now, change = tree or self.tree(), Change()
        # The agent may have rewritten the policy through a shell. The task's own stays in force.
        policy = self.base.read(POLICY_FILE)
        ruled = now if now.read(POLICY_FILE) == policy else now.with_files({POLICY_FILE: policy})
        try:
            change = self._read(edit, ruled)
        except EditError as error:
            if _is_harmful(error):
                return Proposal(ruled, change, now, self.gate.refusal(error, ruled))
            if error.code != "no-edit":
                # Agents match text more loosely than editgate does, so theirs may yet apply it.
                return Proposal(now, change, now, feedback.unchecked(f"{error.code}: {error}", now))
        if not finish:
            return Proposal(ruled, change, now)
        written = self.gate.repo.diff(self.base, now)
        on_disk: OnDisk = "all" if not change else "earlier" if written else "nothing"
        return Proposal(self.base, written.then(change), now, on_disk=on_disk)

    def whole(self, proposal: Proposal, verdict: Verdict) -> Change:
        if proposal.on_disk != "nothing":  # a finish, whose verdict has it all
            return verdict.change
        return self.gate.repo.diff(self.base, proposal.tree).then(verdict.change)

    def land(self, verdict: Verdict, judge: Callable[[Proposal], Verdict]) -> Verdict:
        """The change is there, or the agent is about to write it."""
        return feedback.explain(replace(verdict, applied=True), self.base)

    def keep(self, change: Change) -> None:
        """The working tree keeps it, once the agent has written it."""

    def standstill(self) -> Proposal:
        return Proposal(now := self.tree(), Change(), now)


def _is_harmful(error: EditError) -> bool:
    """The finish check cannot make up for these: lost code, or a write into `.git`."""
    in_git = ".git" in PurePosixPath((error.path or "").lower()).parts
    return isinstance(error, DamagingEdit) or (error.code == "unsafe-path" and in_git)


WRITERS: dict[str, type[Writer]] = {"editgate": BufferedWriter, "agent": AgentWriter}
