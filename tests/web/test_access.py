"""Who gets in. Other machines and hosts are played in process; nothing listens beyond loopback."""

import time

import pytest
from support.repos import cli
from support.web import TOKEN, Visitor, held, words

from editgate.web import app, sign_in

ELSEWHERE = "192.0.2.7"


def test_without_a_token_only_this_machine_and_its_own_names(gate, visitor):
    assert Visitor(gate, ELSEWHERE).get("/").status_code == 403
    assert visitor.get("/", headers={"host": "rebound.example"}).status_code == 403
    named = Visitor(gate, hosts=["gate.example"])
    assert named.get("/", headers={"host": "gate.example"}).status_code == 200


def test_listening_elsewhere_needs_a_token(gate, monkeypatch):
    monkeypatch.delenv("EDITGATE_TOKEN", raising=False)
    monkeypatch.setattr("socket.create_server", lambda *_, **__: pytest.fail("it listened"))
    done = cli("dashboard", "--repo", gate.repo.root, "--host", ELSEWHERE)
    assert (done.exit_code, "needs a token" in done.stderr) == (2, True)


def test_another_site_cannot_act(gate, visitor):
    review = held(gate)
    for header, value in (("origin", "http://localhost:9"), ("sec-fetch-site", "cross-site")):
        assert visitor.submit(review, "/approve", {header: value}).status_code == 403
    assert visitor.submit(review, "/approve", form_key="é").status_code == 403
    for action in app.ACTIONS:
        path = action.format(review=review.split("/")[2], run="any", task="any")
        assert (visitor.post(path).status_code, visitor.get(path).status_code) == (403, 405)
    assert visitor.submit(review, "/approve", note="x" * 70_000).status_code == 413
    assert not (gate.repo.root / "risky").exists()


def test_every_response_forbids_scripts_and_frames(visitor):
    for path in ("/", "/missing", "/static/style.css", "/healthz"):
        policy = visitor.get(path).headers["content-security-policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy and "script" not in policy


def test_with_a_token_every_page_and_action_needs_it(gate):
    visitor = Visitor(gate, ELSEWHERE, token=TOKEN)
    for method, routes in (("GET", app.PAGES), ("POST", app.ACTIONS)):
        for path in routes:
            assert visitor.request(method, path).url.path == "/sign-in"
    assert "form_key" not in visitor.get("/sign-in").text
    assert visitor.get("/", headers={"x-editgate-token": "wrong"}).status_code == 401
    assert "No tasks yet" in visitor.get("/", headers={"x-editgate-token": TOKEN}).text
    assert visitor.post("/sign-in", data={"token": "é"}).status_code == 401
    foreign = visitor.post("/sign-in", data={"token": TOKEN}, headers={"host": "rebound.example"})
    assert (foreign.status_code, dict(visitor.cookies)) == (403, {})


def test_signing_in_names_the_reviewer_and_does_not_last(gate, monkeypatch):
    visitor, review = Visitor(gate, ELSEWHERE, token=TOKEN), held(gate)
    assert visitor.submit(review, "/sign-in", name="Tést", token=f"{TOKEN}\n").url.path == review
    assert "Approved by Tést" in words(visitor.submit(review, "/approve"))
    ((name, cookie),) = visitor.cookies.items()
    assert TOKEN not in cookie
    assert (
        Visitor(gate, token=TOKEN).get("/", headers={"cookie": f"{name}={cookie}"}).url.path == "/"
    )
    for token, given in ((TOKEN, f"41{cookie}"), (f"{TOKEN}2", cookie)):
        other = Visitor(gate, token=token).get("/", headers={"cookie": f"{name}={given}"})
        assert other.url.path == "/sign-in"
    later = time.time() + sign_in.LIFETIME + 1
    monkeypatch.setattr(sign_in, "time", type("Clock", (), {"time": lambda: later}))
    assert visitor.get("/").url.path == "/sign-in"


def test_signing_in_leads_only_to_the_dashboard(gate):
    visitor = Visitor(gate, token=TOKEN)
    for then in (
        "//other.example",
        "/\\other.example",
        "http://other.example",
        "/\t/other.example",
    ):
        sent = {"params": {"then": then}, "follow_redirects": False}
        sent["data"] = {"token": TOKEN, "name": "tester"}
        assert visitor.post("/sign-in", **sent).headers["location"] == "/"
