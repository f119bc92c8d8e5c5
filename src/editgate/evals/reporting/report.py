"""Runs and their comparisons as one report, in tables that every output shares."""

import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from markupsafe import Markup

from editgate.errors import UsageError
from editgate.evals.reporting.charts import Bar, bar_chart, line_chart, number
from editgate.evals.reporting.compare import Comparison, Side, TagChange, compare
from editgate.evals.reporting.stats import Rate
from editgate.evals.reporting.summary import Summary, summarise
from editgate.evals.runs import Run
from editgate.evals.templating import render
from editgate.wording import counted, dollars

_MOST_TAGS_CHARTED = 12


@dataclass(frozen=True)
class Table:
    title: str
    head: list[str]
    rows: list[list[str]]


@dataclass(frozen=True)
class Report:
    runs: Sequence[Run]
    strict: bool = False  # as in `compare`

    @property
    def title(self) -> str:
        return "Eval: " + ", ".join(run.id for run in self.runs)

    @cached_property
    def summaries(self) -> list[Summary]:
        return [summarise(run) for run in self.runs]

    @cached_property
    def comparisons(self) -> list[Comparison]:
        """Each run against each earlier one with which it shares graded cases."""
        found = []
        for pair in itertools.combinations(self.runs, 2):
            try:
                found.append(compare(*pair, strict=self.strict))
            except UsageError:
                continue
        return found

    @property
    def notes(self) -> list[str]:
        """What a reader must know before trusting the figures."""
        return [
            f"In {s.run}, the padding to {pad:,} tokens fell short: the repository's code filled "
            f"the prompt to about {got:,}."
            for s in self.summaries
            for pad, got in s.short_pads.items()
        ]

    @cached_property
    def tables(self) -> list[Table]:
        """The overview comes first."""
        tables = [self._overview()]
        if any(len(s.by_origin) > 1 for s in self.summaries):
            tables.append(self._rates("Pass rate by origin", "Origin", lambda s: s.by_origin))
        for comparison in self.comparisons:
            tables += _compared(comparison)
        if len(self.runs) == 1:
            tables.append(self._rates("Pass rate by tag", "Tag", lambda s: s.by_tag))
        tables += [
            self._rates("Pass rate by age", "Age", lambda s: s.by_age),
            self._rates("Pass rate by context length", "Tokens, about", lambda s: s.by_context),
        ]
        kinds = dict.fromkeys(kind for s in self.summaries for kind in s.failures)
        rows = [[kind, *(str(s.failures.get(kind, 0)) for s in self.summaries)] for kind in kinds]
        tables.append(Table("Kinds of failure", ["Kind", *self._names], rows))
        return [table for table in tables if table.rows]

    def to_json(self) -> dict[str, Any]:
        """The last run in full; the figures of all, and their comparisons."""
        last = self.runs[-1]
        return self.summaries[-1].to_json() | {
            "set_hash": last.set_hash,
            "variant": last.variant.model_dump(),
            "runs": [summary.to_json() for summary in self.summaries],
            "comparisons": [comparison.to_json() for comparison in self.comparisons],
            "results": [result.model_dump() for result in last.results],
        }

    def markdown(self) -> str:
        said = [*map(advice, self.comparisons), *self.notes]
        parts = [f"# {_escaped(self.title)}", *map(_escaped, said)]
        for table in self.tables:
            head, *rows = (
                "| " + " | ".join(map(_escaped, row)) + " |" for row in (table.head, *table.rows)
            )
            rule = "|---" * len(table.head) + "|"
            parts += [f"## {_escaped(table.title)}", "\n".join([head, rule, *rows])]
        return "\n\n".join(parts) + "\n"

    def html(self) -> str:
        """One file that needs nothing else."""
        return render("report.html", report=self, charts=self.charts(), advice=advice)

    def charts(self) -> dict[str, Markup]:
        """By title."""
        runs = {summary.run: summary for summary in self.summaries}
        by_tag = self.summaries[-1].by_tag
        common = sorted(by_tag, key=lambda tag: -by_tag[tag].cases)[:_MOST_TAGS_CHARTED]
        rates = {
            "Pass rate, with 95% intervals": {
                name: {f"pass@{k}": rate for k, rate in s.pass_at.items()}
                for name, s in runs.items()
            },
            "The commonest tags": {
                name: {tag: s.by_tag[tag] for tag in common if tag in s.by_tag}
                for name, s in runs.items()
            },
        }
        charts = {
            title: bar_chart(title, {name: _bars(group) for name, group in series.items()})
            for title, series in rates.items()
            if any(series.values())
        }
        if seen := [kind for s in self.summaries for kind in s.failures]:
            kinds = {n: {k: Bar(s.failures.get(k, 0)) for k in seen} for n, s in runs.items()}
            charts["How answers failed"] = bar_chart("How answers failed", kinds, number)
        if any(s.by_context for s in self.summaries):
            title = "Pass rate against tokens of context"
            lines = {n: [(t, r.value) for t, r in s.by_context.items()] for n, s in runs.items()}
            charts[title] = line_chart(title, lines)
        return charts

    @property
    def _names(self) -> list[str]:
        return [run.id for run in self.runs]

    def _overview(self) -> Table:
        columns = [_facts(run, s) for run, s in zip(self.runs, self.summaries, strict=True)]
        rows = [
            [name, *(column.get(name) or "-" for column in columns)]
            for name in dict.fromkeys(name for column in columns for name in column)
            if any(column.get(name) for column in columns)
        ]
        return Table("Overview", ["", *self._names], rows)

    def _rates(self, title: str, by: str, pick: Callable[[Summary], dict[Any, Rate]]) -> Table:
        groups = [pick(summary) for summary in self.summaries]
        rows = [
            [str(name), *(f"{g[name]} of {g[name].cases}" if name in g else "-" for g in groups)]
            for name in dict.fromkeys(name for group in groups for name in group)
        ]
        return Table(title, [by, *self._names], rows)


def advice(comparison: Comparison) -> str:
    return (
        f"From {comparison.before.run} to {comparison.after.run}: {len(comparison.better)} better "
        f"and {len(comparison.worse)} worse of {counted(comparison.cases, 'paired case')}. "
        f"{comparison.reason}"
    )


def _facts(run: Run, summary: Summary) -> dict[str, str]:
    variant, checks = run.variant, summary.checks
    sampling = next((result.sampling for result in reversed(run.results) if result.sampling), {})
    tokens = f"{summary.input_tokens:,} in, {summary.output_tokens:,} out"
    return {
        "Agent": variant.agent,
        "Model, as reported": ", ".join(summary.models),
        "Sampling": ", ".join(f"{name} {value}" for name, value in sampling.items()),
        "Arm": variant.arm + (f", {variant.attempts} attempts" if variant.attempts > 1 else ""),
        "Context": ", ".join([*variant.context, *(["rules file"] if variant.rules else [])]),
        "Set": f"{counted(summary.cases, 'case')}, hash {run.set_hash[:8]}",
        "Passed": f"{summary.passed} of {summary.answers}",
        **{f"pass@{k} (95% interval)": str(rate) for k, rate in summary.pass_at.items()},
        "Silent wrong": str(summary.silent_wrong),
        "Stopped by the gate": str(checks["blocked"]) if variant.arm != "one-shot" else "",
        "Infrastructure errors": str(summary.errors),
        "Wait for a person": str(summary.ungraded or ""),
        "Unfair, so not compared": str(summary.unfair or ""),
        "Not run yet": str(summary.not_run or ""),
        "Apply, compile, lint": ", ".join(
            str(checks[name]) if any(getattr(r, name) is not None for r in run.results) else "-"
            for name in ("applies", "compiles", "lints")
        ),
        "Break other tests": str(checks["regressions"]),
        "Exact matches": str(checks["exact"]),
        "Mean similarity": "" if summary.similarity is None else f"{summary.similarity:.2f}",
        "Attempts": str(summary.attempts) if variant.arm != "one-shot" else "",
        "Median latency": f"{summary.median_seconds:.1f} s",
        "Tokens": tokens if summary.input_tokens else "",
        "Cost": dollars(summary.cost),
    }


def _compared(comparison: Comparison) -> list[Table]:
    before, after = comparison.before, comparison.after
    head, pair = [before.run, after.run], f"{before.run} to {after.run}"
    facts: dict[str, Callable[[Side], str]] = {
        "Pass rate": lambda side: str(side.pass_rate),
        "Silent wrong": lambda side: f"{side.silent_wrong} of {side.answers}",
        "Cost": lambda side: dollars(side.cost),
        "Median latency": lambda side: f"{side.median_seconds:.1f} s",
    }
    changes = {
        "Pass rate": f"{comparison.difference * 100:+.0f} points, p = {comparison.p_value:.2g}"
    }
    if comparison.read_first:
        by_chance = f"may be chance, p = {comparison.silent_p_value:.2g}"
        changes["Silent wrong"] = "regression" if comparison.silent_regression else by_chance
    paired = [
        [name, fact(before), fact(after), changes.get(name, "")] for name, fact in facts.items()
    ]
    origins = comparison.by_origin if len(comparison.by_origin) > 1 else []
    cases = [[case, "regression"] for case in comparison.worse]
    cases += [[case, "better"] for case in comparison.better]
    cases += [[case, f"left out: {why}"] for case, why in comparison.left_out.items()]
    return [
        Table(f"Paired cases, {pair}", ["", *head, "Change"], paired),
        Table(f"By origin, {pair}", ["Origin", "Cases", *head, "Change"], _groups(origins)),
        Table(f"By tag, {pair}", ["Tag", "Cases", *head, "Change"], _groups(comparison.by_tag)),
        Table(f"Cases that differ, {pair}", ["Case", "Change"], cases),
    ]


def _groups(groups: Sequence[TagChange]) -> list[list[str]]:
    def change(one: TagChange) -> str:
        if one.regression:
            return "regression"
        return f"may be chance, p = {one.p_value:.2g}" if one.after < one.before else ""

    return [[g.tag, str(g.cases), f"{g.before:.0%}", f"{g.after:.0%}", change(g)] for g in groups]


def _bars(rates: dict[str, Rate]) -> dict[str, Bar]:
    return {name: Bar(rate.value, rate.low, rate.high) for name, rate in rates.items()}


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", " ".join(text.split()))
