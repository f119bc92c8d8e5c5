"""The pages in headless Chromium, over loopback."""

import re
import signal
import subprocess

import httpx2
import pytest
from playwright.sync_api import expect
from support.loop import edit
from support.repos import cli, cli_argv
from support.web import MARKUP, OVERFLOW, TOKEN, add_case, add_run, held, work

from editgate.cases import Metadata, read_set
from editgate.demo import shop
from editgate.gate import Gate
from editgate.server.listener import Server
from editgate.web import dashboard

pytestmark = pytest.mark.slow


def test_a_newcomer_walks_through_the_demo(page, tmp_path, monkeypatch):
    root, apps = tmp_path / "shop", []
    monkeypatch.setattr(Server, "run", lambda _, app: apps.append(app))
    done = cli("demo", "--dashboard", "--keep", root)
    assert (done.exit_code, len(apps), "scripted" in done.stdout) == (0, 1, True)

    def click(name, role="link"):
        page.get_by_role(role, name=name).first.click()

    def shows(text):
        expect(page.locator("body")).to_contain_text(text)

    with Gate(root) as gate, Server().running(dashboard(gate)) as url:
        page.goto(url)
        shows("The agents are scripted")
        assert page.locator(".tile b").all_inner_texts()[:4] == ["33%", "3", "6", "1"]
        assert page.locator(".chart").count() == 6
        shows("never fired")
        click("Rescues")
        click("Splitting a bill")
        shows("SyntaxError")

        click("Reviews")
        click("Never refund")
        click("Approve and land", "button")
        shows("and landed")
        assert "min(paid, asked)" in (root / "shop/refund.py").read_text()
        click("1 more in the queue")
        click("two decimals")
        click("Reject", "button")
        shows("Rejected by")

        click("Cases")
        click("Archive", "button")
        shows("Archived 1")
        click("coupon code")
        page.get_by_label("New tags").fill("text")
        click("Add", "button")
        click("Approve", "button")
        shows("Approved.")
        coupon = next(case for case in read_set(root / shop.SET) if case.id == "coupon")
        assert (coupon.status, coupon.metadata.tags[-1]) == ("approved", "text")

        click("Evals")
        click("Grade 1")
        click("slug")
        click("Fit to merge", "button")
        shows("graded this answer as fit")
        click("Evals")
        click("Compare", "button")
        shows("Gather more cases")


def test_text_stays_text_on_every_page_of_a_narrow_window(page, gate):
    text = f"{MARKUP}\u202e\x1b\ud800{'w' * 300}"
    line = f"return 0  # BAD {MARKUP}\u202e"
    task = work(gate, *[edit(line)] * 3, instruction=text, model=MARKUP)
    work(gate, edit("return 1"))
    review = held(gate, "<img src=x id=planted>", line.replace("BAD", ""), instruction=text)
    fields = {
        "instruction": text.replace("\ud800", ""),
        "context": text,
        "ground_truth": text,
        "origin": MARKUP,
    }
    case = add_case(gate, MARKUP, **fields, metadata=Metadata(tags=(MARKUP,)))
    said = {"detail": text, "raw": text, "diff": text, "tags": (MARKUP,), "model": MARKUP}
    add_run(gate, "a", [(case, "passed")], MARKUP, **said)
    add_run(gate, "b", [(case, "failed")], MARKUP, **said)
    pages = ["/", f"/tasks?q={MARKUP[:20]}", f"/tasks/{task.id}", "/reviews", review, "/cases"]
    pages += [f"/case?set=evals/set.jsonl&id={MARKUP}", "/runs", "/runs/b"]
    pages += [f"/runs/b/answer?case={MARKUP}", "/compare?before=a&after=b"]
    page.set_viewport_size({"width": 360, "height": 700})
    with Server().running(dashboard(gate)) as url:
        for path in pages:
            assert page.goto(url + path).status == 200
            shown = page.locator("main").text_content()
            assert "<script>document.title" in shown and "\u202e" not in shown, path
            assert page.locator("script, #planted").count() == 0, path
            assert page.evaluate(OVERFLOW) <= 0, path
        light = page.evaluate(colour := "getComputedStyle(document.body).backgroundColor")
        page.emulate_media(color_scheme="dark")
        assert page.evaluate(colour) != light


def test_the_command_serves_behind_a_token_until_it_is_stopped(page, gate, monkeypatch):
    review = held(gate)
    monkeypatch.setenv("EDITGATE_TOKEN", TOKEN)
    argv = cli_argv("dashboard", "--repo", gate.repo.root, "--port", 0)
    with subprocess.Popen(argv, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+", process.stderr.readline())[0]
            assert httpx2.get(url, trust_env=False).status_code == 303
            page.goto(url + review)
            page.get_by_label("Your name").fill("tester")
            page.get_by_label("Token").fill(TOKEN)
            page.get_by_role("button", name="Sign in").click()
            page.get_by_role("button", name="Approve and land").click()
            expect(page.get_by_role("status")).to_contain_text("Approved by tester")
            assert TOKEN not in page.url and page.evaluate("document.cookie") == ""
            page.get_by_role("button", name="Sign out").click()
            expect(page).to_have_url(f"{url}/sign-in")
            assert page.context.cookies() == []
        finally:
            process.send_signal(signal.SIGINT)
        assert TOKEN not in process.stderr.read()
    assert process.returncode == 0
