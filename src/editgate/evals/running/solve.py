"""One answer to one case: the agent works through the loop, then its change is graded."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

from editgate import loop
from editgate.agents import (
    Agent,
    AgentError,
    AgentSettings,
    Call,
    GiveUp,
    Reply,
    Turn,
    Usage,
    open_agent,
    read_reply,
)
from editgate.agents.command import CommandAgent
from editgate.agents.records import Crashed, TimedOut
from editgate.agents.tools import reason_to_give_up
from editgate.cases import Case
from editgate.cases.record import to_bytes
from editgate.change import Change, File
from editgate.errors import CheckError
from editgate.evals.replay import Replay, Replayer, as_file
from editgate.evals.running.confine import Confinement
from editgate.evals.running.grade import grade
from editgate.evals.running.past_fixes import allowed_examples
from editgate.evals.running.prompt import how_to_answer, prompt_for
from editgate.evals.runs import Failure, Result, Variant
from editgate.evals.snippets import code_in
from editgate.loop.prompt import retry_prompt
from editgate.policy import Policy
from editgate.redact import redact
from editgate.store.records import GAVE_UP
from editgate.workspace import disk

_MOST_TEXT = 200_000
_TOO_LONG = re.compile(r"context[ _](length|window|size)|prompt is too long", re.I)


@dataclass(frozen=True)
class Job:
    case: Case
    variant: Variant
    pad: int = 0
    sample: int = 0
    first: Result | None = None  # an answer to take as the first attempt
    answers: tuple[str, ...] = ()  # files outside the repository that hold references

    def labelled(self, result: Result) -> Result:
        return result.about(self.case).model_copy(update={"pad": self.pad, "sample": self.sample})

    def failed_to_run(self, why: object) -> Result:
        return self.labelled(Result(case=self.case.id, status="error", detail=redact(str(why))))


def settings_of(variant: Variant) -> AgentSettings:
    return AgentSettings(
        None if variant.command else variant.agent,
        variant.base_url,
        variant.command,
        variant.system or None,
        variant.max_tokens,
        variant.temperature,
        variant.tools,
        variant.timeout or AgentSettings.timeout,
    )


def solve(replayer: Replayer, job: Job, agent: Agent | None) -> Result:
    """`agent` is None for a control. What is not the agent's fault gives the status `error`."""
    try:
        sandbox = replayer.sandbox()
        replay = replayer.replay(job.case)
        result = _answered(replayer, replay, job, agent) if agent else _control(replay, job.variant)
    except CheckError as error:
        return job.failed_to_run(error)
    texts = {name: getattr(result, name) for name in ("detail", "diff", "reference_diff", "raw")}
    safe = {name: redact(text[:_MOST_TEXT]) for name, text in texts.items()}
    whole = all(safe[name] == texts[name] for name in ("diff", "raw"))
    update = {"sandbox": sandbox, "reusable": result.reusable and whole}
    return job.labelled(result.model_copy(update=safe | update))


def _control(replay: Replay, variant: Variant) -> Result:
    if variant.agent == "reference" and not replay.case.ground_truth:
        return Result(case=replay.case.id, status="ungraded", detail="The case has no reference.")
    result = grade(replay, replay.reference if variant.agent == "reference" else Change())
    return result.model_copy(update={"attempts": 1, "cost": 0.0})


@dataclass
class _EvalAgent:
    """Wraps the agent: reuses first answers, hides feedback, and turns bare code into edits."""

    agent: Agent
    job: Job
    replay: Replay
    replies: dict[int, Reply] = field(default_factory=dict)  # by attempt, as they came
    prompt_chars: int = 0  # of the first attempt
    breakdown: Failure | None = None  # how it failed to answer, if that was its own fault

    def __call__(self, turn: Turn) -> object:
        self.prompt_chars = self.prompt_chars or len(turn.prompt)
        try:
            if turn.attempt == 1 and (first := self.job.first):
                return self._again(first)
            return self._asked(turn)
        except AgentError as error:
            self.breakdown = _own_fault(error)
            raise

    def handed_to(self, settings: AgentSettings) -> Agent:
        self.agent = open_agent(settings)
        return self

    def _again(self, first: Result) -> Reply:
        self.replies[1] = reply = _reply_of(first)
        if first.failure == "gave-up":
            raise GiveUp(first.detail, reply)
        if kind := {"crash": Crashed, "timeout": TimedOut}.get(first.failure or ""):
            crash = kind(first.detail)
            crash.spent = reply
            raise crash
        return replace(reply, text=first.diff or first.raw)

    def _asked(self, turn: Turn) -> object:
        agent, job, case = self.agent, self.job, self.job.case
        if isinstance(agent, CommandAgent):
            command = agent.settings.command or ""
            confined = Confinement(self.replay, command, job.answers, job.variant.reads)
            agent = replace(agent, launch=confined)
        path = case.files[0] if case.form != "patch" and isinstance(agent, CommandAgent) else ""
        before = path and disk.read(turn.workdir, path)
        answer = agent(turn if job.variant.arm == "gated" else replace(turn, feedback=""))
        if isinstance(answer, Change):
            return answer
        self.replies[turn.attempt] = reply = read_reply(answer)
        if case.form == "patch" or reply.calls or reason_to_give_up(reply) is not None:
            return reply
        if (code := code_in(reply.text, case)) is None:
            return reply
        if path and disk.read(turn.workdir, path) == before:
            # Or any scratch file that the command has left would pass for its answer.
            disk.publish(turn.workdir / path, to_bytes(as_file(case, code)))
        write = Call("Write", {"file_path": case.files[0], "content": as_file(case, code)})
        return replace(reply, calls=(write,))


def _own_fault(error: AgentError) -> Failure | None:
    """None for an outage of the model's server, which says nothing of the model."""
    no_reply = not isinstance(error, Crashed) and not getattr(error, "status", None)
    if isinstance(error, TimedOut) or (no_reply and "Request timed out" in str(error)):
        return "timeout"
    return "crash" if isinstance(error, Crashed) or _TOO_LONG.search(str(error)) else None


def _reply_of(result: Result) -> Reply:
    usage = Usage(result.input_tokens, result.output_tokens)
    return Reply(result.raw, (), result.model, usage, result.cost, result.cut_off, result.seconds)


def _answered(replayer: Replayer, replay: Replay, job: Job, agent: Agent) -> Result:
    case, variant = job.case, job.variant
    rules = {variant.rules_file: File(to_bytes(variant.rules))} if variant.rules else {}
    task = loop.Task(
        replay.gate,
        case.instruction,
        files=case.files,
        must_pass=case.must_pass if variant.arm != "one-shot" else (),
        door="eval",
        base=replay.base.with_files(rules),
        land=False,
        store=False,
        policy=_rules_for(replay.gate.policy, variant),
        examples=allowed_examples(replayer, case) if variant.arm == "gated" else None,
    )

    def prompt(task: loop.Task, last: loop.Decision | None) -> str:
        first = prompt_for(case, task.tree, variant, job.pad)
        if last is None or variant.arm != "gated":
            return first
        again = retry_prompt(first, task.outcome.attempts, last.feedback)
        return again if case.form == "patch" else f"{again}\n\n{how_to_answer(case)}"

    answering = _EvalAgent(agent, job, replay)
    settings = getattr(agent, "settings", None)
    outcome = loop.run(
        task, answering, settings=settings, prompt=prompt, open_next=answering.handed_to
    )
    effort = _effort(outcome, answering)
    if failure := answering.breakdown:
        broke = Result(case=case.id, status="failed", failure=failure, detail=outcome.message)
        tried = {"attempts": max(len(outcome.attempts), 1), "reusable": True}
        return broke.model_copy(update=effort | tried)
    if outcome.status == "error":
        said = [a.verdict.feedback for a in outcome.attempts if a.status == "error"]
        return job.failed_to_run(" ".join([outcome.message, *said])).model_copy(update=effort)
    try:
        result = _graded(replay, outcome, variant)
    except CheckError as error:
        result = job.failed_to_run(error)
    return result.model_copy(update=effort)


def _rules_for(policy: Policy, variant: Variant) -> Policy:
    """The policy for an arm. The retry arms share limits, and differ only in their feedback."""
    retry = policy.retry.model_copy(update={"attempts": variant.attempts})
    ladder = tuple(step for step in policy.escalate if variant.ladder and not step.person)
    update: dict[str, Any] = {"retry": retry, "escalate": ladder}
    if variant.arm == "blind":  # an agent that is told nothing cannot build on its last edit
        update["retry"] = retry.model_copy(update={"start": "fresh"})
        update["routes"] = tuple(r.model_copy(update={"start": None}) for r in policy.routes)
    if variant.arm == "one-shot":
        depth = policy.depth.model_copy(update={"finish": "apply"})
        update |= {"depth": depth, "escalate": (), "routes": ()}
    return policy.model_copy(update=update)


def _graded(replay: Replay, outcome: loop.Outcome, variant: Variant) -> Result:
    last = outcome.attempts[-1]
    after = {
        p: f for p, f in last.change.after.items() if not variant.rules or p != variant.rules_file
    }
    answer = Change.between({path: replay.base.read(path) for path in after}, after)
    result = grade(replay, answer)
    findings = last.verdict.findings
    if not last.change and findings:
        failure = {GAVE_UP: "gave-up", "no-edit": "no-edit"}.get(findings[0].code, "bad-edit")
        result = result.model_copy(update={"failure": failure, "detail": findings[0].message})
    if variant.arm == "one-shot":
        lossless = "\ufffd" not in result.diff and "\nBinary files " not in result.diff
        return result.model_copy(update={"reusable": lossless})
    if last.status != "rejected":  # a change that is held for review does reach a person
        return result
    # Nothing would have landed: no harm is done, and a right answer is lost.
    update: dict[str, Any] = {"blocked": True, "silent_wrong": False, "status": "failed"}
    if result.status != "failed":
        update |= {"failure": "false-block" if result.passed else "unfit"}
        update |= {"detail": last.verdict.feedback}
    return result.model_copy(update=update)


def _effort(outcome: loop.Outcome, answering: _EvalAgent) -> dict[str, Any]:
    attempts, spend, job = outcome.attempts, outcome.spend, answering.job
    reply = answering.replies.get(len(attempts))
    api = getattr(answering.agent, "api", None)
    return {
        "raw": reply.raw if reply else attempts[-1].reply if attempts else "",
        "cut_off": bool(reply and reply.cut_off),
        "attempts": len(attempts),
        "model": attempts[-1].model if attempts else None,
        "sampling": dict(api.sampling) if api else {},
        "seconds": round(spend.agent_seconds, 3),
        "input_tokens": spend.input_tokens,
        "output_tokens": spend.output_tokens,
        "cost": spend.cost,
        "reused_cost": (job.first and spend.cost is not None and job.first.cost) or 0.0,
        "prompt_chars": answering.prompt_chars,
    }
