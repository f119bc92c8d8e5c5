import itertools
import json
import random
from xml.etree import ElementTree

import pytest
from support.evals import answer, made_run, refusal, saved, snippet
from support.repos import DATA, chromium, cli

from editgate.evals.reporting.charts import Bar, bar_chart, line_chart, number
from editgate.evals.reporting.compare import compare
from editgate.evals.reporting.report import Report
from editgate.evals.reporting.stats import paired_p, pass_at, rate
from editgate.evals.reporting.summary import summarise
from editgate.evals.runs import Result, Variant, read_run, write_run

HOSTILE = "<script>document.title = 'run'</script>|<img src=x>"


@pytest.mark.parametrize(
    ("passed", "cases", "low", "high"),
    [(25, 50, 0.3664, 0.6336), (0, 10, 0, 0.2775), (10, 10, 0.7225, 1), (81, 263, 0.2553, 0.3662)],
)
def test_wilson_intervals(passed, cases, low, high):
    found = rate([1] * passed + [0] * (cases - passed))
    assert (found.low, found.high) == pytest.approx((low, high), abs=1e-4)


def test_pass_at_k_is_the_share_of_draws_with_a_pass():
    samples = [True, True, False, False, False, False]
    for k in range(1, 7):
        draws = list(itertools.combinations(samples, k))
        assert pass_at(k, 6, 2) == pytest.approx(sum(map(any, draws)) / len(draws))


def test_the_paired_test_is_exact():
    assert paired_p([1] * 9 + [-1] + [0] * 40) == pytest.approx(22 / 1024)
    assert paired_p([0, 0]) == 1
    assert 0 <= paired_p([1] * 3000 + [-1] * 1000) < 1e-100
    draw = random.Random(1)
    for _ in range(30):
        moves = [draw.randint(-3, 3) for _ in range(8)]
        flips = itertools.product(*((move, -move) for move in moves))
        assert paired_p(moves) == pytest.approx(
            sum(abs(sum(f)) >= abs(sum(moves)) for f in flips) / 256
        )


def test_errors_stay_in_the_denominator_and_are_counted_apart():
    summary = summarise(made_run("a", "ppfseu", date="2025-01-01T00:00:00+00:00"))
    assert (summary.passed, summary.silent_wrong, summary.errors, summary.ungraded) == (2, 1, 1, 1)
    assert summary.pass_rate == pytest.approx(2 / 6)
    assert summary.cost is None
    assert list(summary.by_age) == ["1 to 2 years"]


def test_samples_do_not_narrow_the_interval_as_cases_would():
    results = [
        Result(case=f"c{case}", sample=sample, status="passed" if sample < case * 2 else "failed")
        for case in range(2)
        for sample in range(4)
    ]
    update = {"results": results, "variant": Variant(agent="command", samples=4)}
    rates = summarise(made_run("a", "ff").model_copy(update=update)).pass_at
    assert {k: (r.value, r.cases) for k, r in rates.items()} == {1: (0.25, 2), 4: (0.5, 2)}


@pytest.mark.parametrize(
    ("before", "after", "advice", "because"),
    [
        ("f" * 10 + "p" * 20, "p" * 30, "trial", "passes more"),
        ("p" * 30, "f" * 10 + "p" * 20, "keep", "passes fewer"),
        ("f" * 15 + "p" * 15, "s" + "p" * 29, "trial", "silent wrong answers of new to 1 case: c0"),
        ("f" * 25 + "p" * 5, "s" * 6 + "p" * 24, "keep", "more silent wrong answers than chance"),
        ("f" * 6 + "p" * 34, "p" * 26 + "u" * 14, "gather", "14 cases left out could turn"),
        ("f" * 6 + "p" * 34, "p" * 26 + "e" * 14, "gather", "14 cases left out could turn"),
        ("f" * 6 + "p" * 34, "p" * 26, "gather", "14 cases left out could turn"),
        ("p" * 26 + "e" * 14, "f" * 6 + "p" * 34, "gather", "14 cases left out could turn"),
        ("f" * 12 + "p" * 20, "p" * 31 + "e", "trial", "passes more"),
        ("f" * 12, "p" * 12, "gather", "20 or more, not 12"),
        ("ffffpp" + "p" * 24, "ppppff" + "p" * 24, "gather", "About 395 cases"),
        ("fp" * 60, "pf" * 60, "gather", "tie on these 120"),
        ("fp" * 60, "fp" * 60, "keep", "the runs are alike"),
    ],
)
def test_recommendations(before, after, advice, because):
    comparison = compare(made_run("old", before), made_run("new", after))
    assert comparison.recommendation == advice
    assert because in comparison.reason


def test_the_strict_rule_allows_no_rise_in_silent_wrong():
    runs = made_run("old", "f" * 15 + "p" * 15), made_run("new", "s" + "p" * 29)
    assert compare(*runs, strict=True).recommendation == "keep"
    assert "| Silent wrong | 0 of 30 | 1 of 30 | may be chance, p = 1 |" in Report(runs).markdown()


def test_a_cheaper_agent_is_tried_only_if_it_is_known_to_be_as_good():
    dear = made_run("old", "fp" * 60, cost=1.0)
    assert compare(dear, made_run("new", "fp" * 60, cost=0.5)).recommendation == "trial"
    assert compare(dear, made_run("new", "pf" * 60, cost=0.5)).recommendation == "gather"


def noisy(draw, name, chances, loud=0.5, lost="", share=0.0):
    """`loud` of its failures are not silent, and `share` of all its answers end as `lost`."""

    def letter(chance):
        if draw.random() < share:
            return lost
        return "p" if draw.random() < chance else "f" if draw.random() < loud else "s"

    return made_run(name, "".join(map(letter, chances)), lambda number: [f"tag{number % 5}"])


@pytest.mark.parametrize(("cases", "loud"), [(25, 0.0), (40, 0.5), (100, 0.8)])
def test_two_runs_of_one_noisy_agent_are_told_apart_at_most_5_times_in_100(cases, loud):
    draw, apart = random.Random(cases), 0
    for _ in range(trials := 200):
        chances = [draw.uniform(0.2, 0.9) for _ in range(cases)]
        found = compare(noisy(draw, "a", chances, loud), noisy(draw, "b", chances, loud))
        apart += found.recommendation != "gather" or any(t.regression for t in found.by_tag)
    assert apart <= 0.05 * trials


@pytest.mark.parametrize("lost", "feu")
def test_a_worse_agent_that_crashes_is_never_recommended(lost):
    """It is the better one wherever it answers. Runs of the last release hold crashes as errors."""
    draw = random.Random(1)
    for _ in range(150):
        cases = draw.randint(30, 80)
        worse = noisy(draw, "new", [1] * cases, lost=lost, share=0.4)
        assert compare(noisy(draw, "old", [0.8] * cases), worse).recommendation != "trial"


def test_a_drop_by_tag_or_origin_is_tested_for_chance():
    def tags(number):
        return ["db" if number < 10 else "ui" if number < 12 else "rest"]

    before = made_run("old", "p" * 12 + "f" * 40, tags, origin="mined")
    after = made_run("new", "f" * 12 + "p" * 40, tags, origin="made")
    found = compare(before, after)
    assert {t.tag: t.regression for t in found.by_tag} == {"db": True, "ui": False, "rest": False}
    assert found.reason.endswith("It passes fewer of these, beyond chance: db.")


def test_a_case_that_is_marked_unfair_later_leaves_the_comparison(repo, tmp_path):
    cases = [snippet(f"c{number}") for number in range(3)]
    saved(repo / "set.jsonl", *cases[:2], cases[2].tagged("unfair"))
    for name, outcomes in (("old", "ppp"), ("new", "ppf")):
        run = made_run(name, outcomes)
        results = [result.about(case) for result, case in zip(run.results, cases, strict=True)]
        write_run(tmp_path / name, run.model_copy(update={"results": tuple(results)}))
    found = answer("eval", "compare", tmp_path / "old", tmp_path / "new", "--repo", repo)
    assert (found["cases"], found["worse"], found["left_out"]) == (2, [], {"c2": "unfair"})


def test_only_like_is_compared_with_like():
    before = made_run("old", "pfpppp", lambda n: ["even" if n % 2 == 0 else "odd"])
    after = made_run("new", "fpeup", lambda n: ["even" if n % 2 == 0 else "odd"])
    changed = after.results[4].model_copy(update={"digest": "other"})
    comparison = compare(
        before, after.model_copy(update={"results": (*after.results[:4], changed)})
    )
    assert (comparison.cases, comparison.worse, comparison.better) == (2, ["c0"], ["c1"])
    assert {t.tag: t.after for t in comparison.by_tag} == {"even": 0, "odd": 1}
    assert comparison.left_out == {
        "c2": "infrastructure error",
        "c3": "waits for a person's grade",
        "c4": "changed between the runs",
        "c5": "in one run only",
    }


def test_limits_fail_a_build(repo, tmp_path):
    def command(after, *flags):
        for name, outcomes in (("old", "ppppppppff"), ("new", after)):
            write_run(tmp_path / f"{name}.json", made_run(name, outcomes))
        return (
            "eval",
            "compare",
            tmp_path / "old.json",
            tmp_path / "new.json",
            "--repo",
            repo,
            *flags,
        )

    assert answer(*command("pppppppfff", "--max-drop", "0.1"))["worse"] == ["c7"]
    assert (
        "fell by 20.0 points" in (done := cli(*command("ppppppffff", "--max-drop", "10%"))).stderr
    )
    assert done.exit_code == 1
    assert cli(*command("pppppppfff", "--min-pass-rate", "0.7")).exit_code == 0
    assert cli(*command("pppppppfff", "--min-pass-rate", "0.71")).exit_code == 1
    assert cli(*command("peeeeeeeee", "--max-drop", "0.1")).exit_code == 4
    assert "0 to 1" in refusal(*command("p", "--min-pass-rate", "80"))
    assert "No case was graded in both" in refusal(*command("ee"))
    assert "no run called 'nope'" in refusal("eval", "compare", "nope", "nope", "--repo", repo)
    (tmp_path / "old.json").write_text("{}")
    assert "is not a run" in refusal("eval", "show", tmp_path / "old.json", "--repo", repo)


def test_the_first_stored_run_still_opens():
    stored = DATA / "evals/run-1.json"
    results = json.loads(stored.read_text())["results"]
    run = read_run(stored)
    assert [result.raw for result in run.results] == [row["raw"] for row in results]
    assert summarise(run).passed == sum(row["status"] == "passed" for row in results) > 0


def test_charts_are_drawn_to_scale_and_escape_their_text():
    svg = ElementTree.fromstring(bar_chart("t", {"a": {HOSTILE: Bar(3), "b": Bar(12)}}, number))
    short, long = (float(bar.get("width")[:-1]) for bar in svg.iter("rect"))
    assert long == pytest.approx(4 * short)
    assert HOSTILE in [name.text for name in svg.iter("span")]
    svg = ElementTree.fromstring(line_chart("t", {HOSTILE: [(0, 0), (1, 0.25), (4, 1)], "b": []}))
    (x0, y0), (x1, y1), (x2, y2) = (
        (float(c.get("cx")[:-1]), float(c.get("cy"))) for c in svg.iter("circle")
    )
    assert ((x1 - x0) / (x2 - x0), (y0 - y1) / (y0 - y2)) == pytest.approx((0.25, 0.25), abs=0.01)


@pytest.fixture
def report():
    texts = {"diff": f"+{HOSTILE}\n", "raw": HOSTILE, "detail": HOSTILE}
    return Report(
        [made_run(n, o, lambda _: [HOSTILE], **texts) for n, o in (("a", "pp"), ("b", "ps"))]
    )


def test_markdown_keeps_its_tables_whole(report):
    (row,) = (line for line in report.markdown().splitlines() if "script" in line)
    assert row.startswith("| \\<script\\>")
    assert row.endswith("\\|\\<img src=x\\> | 2 | 100% | 50% | may be chance, p = 1 |")


def test_the_html_report_in_a_browser(report, tmp_path):
    browser = chromium()
    from playwright.sync_api import sync_playwright

    (page_file := tmp_path / "report.html").write_text(report.html())
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(page_file.as_uri())
        page.click("summary")
        assert page.inner_text(".added") == f"+{HOSTILE}"
        assert page.locator("script, img").count() == 0
        assert page.locator(".chart").first.bounding_box()["height"] > 50
        assert requests == [page_file.as_uri()]
