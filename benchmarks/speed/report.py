"""Printing the benchmark's rows."""

import json
from collections.abc import Callable
from operator import itemgetter
from statistics import median, quantiles

from timing import Row

_WHOLE = ("accepted", "review")  # any other verdict may have left stages out
Ratio = Callable[[Row], float]


def _of(peer: str, ours: str) -> Ratio:
    return lambda row: row[peer] / row[ours]


def _having(rows: list[Row], key: str) -> list[Row]:
    return [row for row in rows if key in row]


def report(rows: list[Row]) -> None:
    def part(name: str, **wanted: object) -> list[Row]:
        return [row for row in rows if row["part"] == name and wanted.items() <= row.items()]

    commits = [row for row in part("commit", passed=True) if row["status"] in _WHOLE]
    rejected = part("edit", kind="body", timed=True, passed=False)
    accepted = part("edit", kind="body", timed=True, passed=True)
    added = [row for row in part("edit", timed=True, status="accepted") if row["kind"] != "body"]
    lines: dict[str, tuple[list[Row], Ratio]] = {
        "Commits at affected, over cold": (commits, _of("cold", "affected")),
        "The same, over testmon": (commits, _of("testmon", "affected")),
        "The same, over pytest on the tests of the lines": (commits, _of("limit", "affected")),
        "That limit, over cold": (commits, _of("cold", "limit")),
        "Share of cold that those tests take": (commits, _of("own time", "cold")),
        "Commits as tasks, over two cold runs": (
            commits,
            lambda row: 2 * row["cold"] / (row["affected"] + row["finish"]),
        ),
        "Mending the map, in cold runs": (commits, _of("mending", "cold")),
        "Bodies rejected at affected": (rejected, _of("cold", "affected")),
        "Bodies rejected at full": (rejected, _of("cold", "full")),
        "Bodies accepted": (accepted, _of("cold", "affected")),
        "Bodies accepted, over testmon": (_having(accepted, "testmon"), _of("testmon", "affected")),
        "A new method, keyword or constant": (added, _of("cold", "affected")),
        "Ordinary work": (part("chain", passed=True), _of("cold", "affected")),
        "First warming, in cold runs": (part("warm"), _of("first", "cold")),
        "Again after a restart": (part("warm"), _of("again", "cold")),
        "Memory, in MiB": (part("warm"), lambda row: row["memory"] / 2**20),
        "References, as a share of a cold check": (part("evidence"), itemgetter("references cold")),
        "References, in seconds when warm": (part("evidence"), itemgetter("references warm")),
        "A cold run with probes, over one without": (part("evidence"), itemgetter("probes")),
        "Mutants a second, over mutmut": (part("mutants"), _of("ours", "peer")),
        "The same, with all set-up": (part("mutants"), _of("ours in all", "peer in all")),
        "vitest, over `vitest related`": (part("vitest"), _of("peer", "affected")),
    }
    beside = {"Bodies rejected": rejected, "Bodies accepted": accepted, "Additions": added}
    beside["Ordinary work"] = part("chain")
    for title, some in beside.items():
        lines[f"{title}, over the other version"] = _having(some, "other"), _of("other", "affected")
    warm = _having(part("warm"), "other")
    lines["First warming, over the other version"] = warm, _of("other", "first")
    lines["Memory, as a share of the other version's"] = warm, _of("memory", "other's memory")
    names = [name for name in dict.fromkeys(row["project"] for row in rows) if name]
    print("| Median (lower quartile, count) | " + " | ".join(["all", *names]) + " |")
    print("|---" * (len(names) + 2) + "|")
    for title, (fitting, ratio) in lines.items():
        groups = [fitting, *([row for row in fitting if row["project"] == n] for n in names)]
        if fitting:
            print(f"| {title} | " + " | ".join(_spread([*map(ratio, g)]) for g in groups) + " |")
    for title, some in beside.items():
        if both := _having(some, "other"):
            ours, theirs = (sum(row[key] for row in both) for key in ("affected", "other"))
            print(f"{title}, in all: {ours:.1f} s, and {theirs:.1f} s in the other version")
    if compared := [row for row in rows if "differs" in row]:
        differing = [json.dumps(row) for row in compared if row["differs"]]
        print(f"Verdicts that differ from cold: {len(differing)} of {len(compared)}", *differing)
    if extra := [row["extra"] for row in part("client")]:
        print(f"The command line adds {median(extra) * 1000:.0f} ms")
    for count in sorted({row["files"] for row in part("files")}):
        seconds = median(row["seconds"] for row in part("files", files=count))
        print(f"A one-file edit among {count} files: {seconds * 1000:.0f} ms")
    for row in part("tests"):
        print(
            f"{row['tests']} tests: cold {row['cold']:.1f} s, warming {row['first']:.1f} s, "
            f"{row['memory'] / 2**20:.0f} MiB, a body {median(row['body']):.2f} s, "
            f"a constant {median(row['constant']):.2f} s"
        )


def _spread(values: list[float]) -> str:
    if len(values) < 2:
        return f"{values[0]:.3g}" if values else "-"
    low, middle, _ = quantiles(values, n=4, method="inclusive")
    return f"{middle:.3g} ({low:.3g}, {len(values)})"
