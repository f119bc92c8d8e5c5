"""Scores an agent on a set: side by side, within a cost cap, and resumable."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from editgate import __version__
from editgate.agents import Agent, open_agent
from editgate.cases import Case
from editgate.cases.sets import content_hash
from editgate.errors import UsageError
from editgate.evals.parallel import in_threads
from editgate.evals.replay import Replayer
from editgate.evals.running.solve import Job, settings_of, solve
from editgate.evals.runs import ARMS, Result, Run, Runs, Variant, new_id
from editgate.redact import redact_json

_FEW_ANSWERS = 5


@dataclass(frozen=True)
class RunSettings:
    """How a run is carried out. None of it changes what is measured."""

    name: str | None = None
    resume: bool = False  # go on with the run of that name, and try its errors again
    set_name: str = ""
    jobs: int | None = None
    max_cost: float | None = None  # US dollars; answers under way when it is reached are finished
    scheduler: str | None = None  # a Dask address
    progress: Callable[[str], None] = lambda _: None


def evaluate(
    replayer: Replayer,
    cases: Sequence[Case],
    variant: Variant,
    settings: RunSettings | None = None,
    agent: Agent | None = None,
) -> Run:
    """`agent` is any callable, in place of the model or command that the variant would name."""
    settings = settings or RunSettings()
    if not cases:
        raise UsageError("There are no cases to run.")
    if variant.is_control and variant.arm != "one-shot":
        raise UsageError(f"The control {variant.agent} answers once, so it has no retry arms.")
    if not settings.scheduler:
        replayer.sandbox()  # or there is none, and no answer should be paid for
        if not agent and not variant.is_control:
            agent = open_agent(settings_of(variant))
    runs, name = Runs(replayer.repo.state), settings.name or new_id()
    variant = _pinned(variant, replayer)
    with runs.holding(name):
        run = _begun(runs, name, cases, variant, settings)
        jobs = _jobs(runs, run, cases, variant, settings)
        spent = runs.spent(name)
        warm = _worth_warming([job.case for job in jobs], variant)

        def affordable() -> Iterator[Job]:
            for job in jobs:
                if settings.max_cost is None or spent < settings.max_cost:
                    yield job

        results = _results(replayer, cases, affordable(), agent, settings, warm)
        for count, result in enumerate(results, 1):
            runs.add(name, result)
            spent += (result.cost or 0.0) - result.reused_cost
            settings.progress(f"{name}: {count} of {len(jobs)} answers")
            if settings.max_cost is not None and result.cost is None:
                _refuse_unknown_cost(result, variant)
    return runs.load(name)


def _refuse_unknown_cost(result: Result, variant: Variant) -> None:
    if result.input_tokens:
        raise UsageError(
            f"The price of {result.model or 'the command'} is not known, so the cost cannot be "
            "capped. Give it in the policy's retry.prices."
        )
    if variant.command and result.status != "error" and result.failure not in ("crash", "timeout"):
        raise UsageError(
            "The command did not say what it spent, so the cost cannot be capped. "
            'Have it write {"cost": DOLLARS} to $EDITGATE_USAGE_FILE.'
        )


def three_arms(
    replayer: Replayer, cases: Sequence[Case], variant: Variant, settings: RunSettings
) -> list[Run]:
    """One shot, blind retry and gated retry.

    The retry arms start from the one shot's answers, so that luck in the first attempt is no part
    of the difference, and that attempt is paid for once.
    """
    if variant.is_control or variant.attempts < 2:
        raise UsageError("The three arms need a model or a command, and two attempts or more.")
    store, stem = Runs(replayer.repo.state), settings.name or new_id()
    done: list[Run] = []
    for arm in ARMS:
        name, cap = f"{stem}-{arm}", settings.max_cost
        if cap is not None:
            cap -= sum(store.spent(run.id) for run in done)
        resume = settings.resume and (not done or store.exists(name))
        own = variant.model_copy(update={"arm": arm, "first_from": done[0].id if done else None})
        how = replace(settings, name=name, max_cost=cap, resume=resume)
        done.append(evaluate(replayer, cases, own, how))
    return done


def _worth_warming(cases: Sequence[Case], variant: Variant) -> bool:
    """Whether enough tests will run. The controls use cached results, or run nothing."""
    tested = sum(bool(case.tested and case.base.commit) for case in cases)
    return tested > _FEW_ANSWERS and not variant.is_control


def _pinned(variant: Variant, replayer: Replayer) -> Variant:
    policy = replayer.policy.model_dump_json(exclude={"python"}, exclude_defaults=True)
    attempts = 1 if variant.arm == "one-shot" else variant.attempts
    digest = hashlib.sha256(policy.encode()).hexdigest()[:12]
    return variant.model_copy(update={"policy": digest, "attempts": attempts})


def _begun(
    runs: Runs, name: str, cases: Sequence[Case], variant: Variant, settings: RunSettings
) -> Run:
    run = Run(
        id=name,
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        set=settings.set_name,
        set_hash=content_hash(cases),
        planned={case.id: case.digest for case in cases},
        variant=Variant.model_validate(redact_json(variant.model_dump(mode="json"))),
        editgate=__version__,
    )
    if runs.exists(name) != settings.resume:
        what = "no run to resume" if settings.resume else "a run already; --resume goes on with it"
        raise UsageError(f"{name}: there is {what}.")
    if not settings.resume:
        runs.create(run)
        return run
    begun = runs.load(name)
    differing = [key for key, value in run.variant if value != getattr(begun.variant, key)]
    if differing := differing + ["cases"] * (run.planned != begun.planned):
        raise UsageError(f"The run {name} was begun with another {', '.join(differing)}.")
    return begun


def _jobs(
    runs: Runs, run: Run, cases: Sequence[Case], variant: Variant, settings: RunSettings
) -> list[Job]:
    by_id = {case.id: case for case in cases}
    earlier = runs.load(variant.first_from).results if variant.first_from else ()
    firsts = {r.key: r for r in earlier if r.reusable and r.digest == run.planned.get(r.case)}
    errors = [result.key for result in run.results if result.status == "error"]
    answers = (os.path.abspath(settings.set_name),) if os.path.isfile(settings.set_name) else ()
    return [
        Job(by_id[case], variant, pad, sample, firsts.get((case, pad, sample)), answers)
        for case, pad, sample in (*run.missing, *errors)
    ]


def _results(
    replayer: Replayer,
    cases: Sequence[Case],
    jobs: Iterable[Job],
    agent: Agent | None,
    settings: RunSettings,
    warm: bool,
) -> Iterator[Result]:
    if not settings.scheduler:
        if warm:
            replayer.warm()
        done = in_threads(lambda job: solve(replayer, job, agent), jobs, settings.jobs)
        return (result for _, result in done)
    try:
        from editgate.evals.running.cluster import on_cluster
    except ModuleNotFoundError:
        raise UsageError(
            "--scheduler needs Dask: install editgate with the extra [dask]."
        ) from None
    return on_cluster(settings.scheduler, replayer, cases, jobs, agent, settings.jobs, warm)
