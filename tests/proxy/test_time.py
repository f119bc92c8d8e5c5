"""Deadlines, disconnects and shutdown."""

import json
import os
import signal
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil
import pytest
from support.proxy import BROKEN, GOOD, SLOW, WIRES, WRONG, body, edit, shell_edit, steps, text_edit
from support.repos import PROJECT, cli_argv
from support.sandbox import eventually

from editgate.testing import Say

pytestmark = pytest.mark.slow

HASTY = "deadline: 60s, heartbeat: 50ms"


@pytest.fixture
def hasty(rigs):
    rig = rigs(HASTY)
    set_deadline(rig, 60)
    yield rig
    rig.release()
    (project,) = rig.proxy._projects.values()
    eventually(lambda: not any(session.jobs for session in list(project._sessions.values())))


def set_deadline(rig, seconds):
    """From now on, so that the steps before the one under test may take as long as they need."""
    (project,) = rig.proxy._projects.values()
    project.settings = project.settings.model_copy(update={"deadline": seconds})


@contextmanager
def hanging_up(url, request):
    data = json.dumps(request).encode()
    with socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2]))) as line:
        head = b"POST /v1/messages HTTP/1.1\r\nhost: localhost\r\ncontent-length: %d\r\n\r\n"
        line.sendall(head % len(data) + data)
        yield


def ends(pid):
    return eventually(lambda: not psutil.pid_exists(pid))


@pytest.mark.parametrize(("api", "stream"), WIRES[1::2])
def test_a_slow_finish_check_goes_on_in_the_background(hasty, api, stream):
    hasty.model.script(shell_edit(f"{SLOW} {api}"), "Done.", "Soon.")
    agent = hasty.agent(api, stream)
    agent.say("Fix it.")
    set_deadline(hasty, 0.1)

    text = agent.step().text

    assert text.startswith("Done.") and "pending" in text
    assert "pending" in agent.say("And now?").text
    assert not hasty.outcomes()
    hasty.release()
    eventually(lambda: [outcome.status for outcome in hasty.outcomes()] == ["accepted"])


def test_a_pending_check_that_fails_is_told_at_the_next_turn(hasty):
    hasty.model.script(shell_edit(f"{WRONG}  # SLOW"), "Done.", "Yes.", shell_edit(GOOD), "Now.")
    agent = hasty.agent()
    agent.say("Fix it.")
    set_deadline(hasty, 0.1)
    assert "pending" in agent.step().text
    hasty.release()
    eventually(lambda: list(map(steps, hasty.outcomes())) == [[("finish", "rejected")]])
    set_deadline(hasty, 60)

    assert "has not passed" in agent.work("Is it ready?").text
    assert agent.work("Mend it.").text == "Now."
    assert [outcome.status for outcome in hasty.outcomes()] == ["accepted"]


def test_new_work_replaces_a_pending_check(hasty):
    hasty.model.script(shell_edit(f"{SLOW} 1"), "Done.", shell_edit(f"{GOOD} + 0"), "Done.")
    agent = hasty.agent()
    agent.say("Fix it.")
    set_deadline(hasty, 0.1)
    agent.step()
    eventually(lambda: hasty.slow_check)
    set_deadline(hasty, 60)

    assert agent.work("Differently.").text == "Done."

    assert steps(*hasty.outcomes()) == [("finish", "accepted")]
    ends(hasty.slow_check)


def test_a_last_edit_is_delivered_as_pending_only_if_it_passes_by_itself(hasty):
    hasty.model.script(text_edit(f"{SLOW} 2"), text_edit(BROKEN))
    set_deadline(hasty, 0.0001)

    slow, broken = (hasty.agent("chat", tools=()).work().text for _ in range(2))

    assert slow.startswith(text_edit(f"{SLOW} 2")) and "pending" in slow
    assert "withheld" in broken and "SEARCH" not in broken


@pytest.mark.parametrize(("api", "stream"), WIRES)
def test_when_time_runs_out_in_a_check_the_edit_is_withheld(hasty, api, stream):
    hasty.model.script(edit(f"{GOOD}  # {api} {stream}"))
    set_deadline(hasty, 0.0001)

    heard = hasty.agent(api, stream).work()

    assert "Time ran out" in heard.text and "withheld" in heard.text
    assert hasty.stats == PROJECT["stats.py"]


def test_when_time_runs_out_upstream_the_attempt_is_dropped(hasty):
    hasty.model.script(edit(BROKEN), Say("Late.", wait=threading.Event()))
    set_deadline(hasty, 2)

    heard = hasty.agent(stream=True).work()

    assert "Time ran out" in heard.text and not heard.calls
    assert [outcome.status for outcome in hasty.outcomes()] == ["rejected"]
    assert all(request.disconnected.wait(30) for request in hasty.model.requests[1:])


@pytest.mark.parametrize("stream", [False, True])
def test_a_disconnect_drops_the_request_upstream(hasty, stream):
    hasty.model.script(Say("Late.", **{"pause" if stream else "wait": threading.Event()}))

    with hanging_up(hasty.url, body(stream=stream)):
        eventually(lambda: hasty.model.requests)

    assert hasty.model.requests[0].disconnected.wait(30)


def test_a_disconnect_ends_the_check(hasty):
    hasty.model.script(text_edit(f"{SLOW} 3"))

    with hanging_up(hasty.url, body()):
        eventually(lambda: hasty.slow_check)

    ends(hasty.slow_check)
    assert not hasty.outcomes() and len(hasty.model.requests) == 1
    eventually(lambda: hasty.metric("editgate_requests_active") == 0)


def test_other_streams_go_on_beside_a_check(hasty):
    def one(number):
        return hasty.post(WIRES[number % 6][0], stream=True, prompt=f"<{number}>").text

    hasty.model.script(text_edit(f"{SLOW} 4"), default=lambda request: request.last_text)
    with ThreadPoolExecutor(31) as pool:
        held = pool.submit(one, 99)
        eventually(lambda: hasty.slow_check)

        assert all(f"<{number}>" in text for number, text in enumerate(pool.map(one, range(30))))
        assert not held.done()
        hasty.release()
        assert "stats.py" in held.result()


def test_the_command_serves_and_stops_cleanly(hasty, tmp_path):
    policy = hasty.policy.model_dump(mode="json", exclude_unset=True)
    policy["proxy"]["deadline"] = 0.1
    (tmp_path / "policy.yaml").write_text(json.dumps(policy))
    argv = cli_argv(
        "proxy", "--repo", hasty.repo, "--policy", tmp_path / "policy.yaml", "--port", 0
    )
    argv += ["--anthropic-url", hasty.model.url, "--openai-url", hasty.model.openai_url]
    env = os.environ | {"OTEL_EXPORTER_OTLP_ENDPOINT": hasty.model.url}
    go_on = threading.Event()
    hasty.model.script(text_edit(f"{SLOW} 5"), Say("Under way.", wait=go_on))

    with subprocess.Popen(argv, stderr=subprocess.PIPE, text=True, env=env) as proxy:
        try:
            url = proxy.stderr.readline().split()[-1]
            chat = f"{url}/v1/chat/completions"
            assert url.startswith("http://127.0.0.1:")
            assert hasty.http.get(f"{url}/healthz").json() == {"status": "ok"}
            assert "pending" in hasty.http.post(chat, json=body("chat")).text
            eventually(lambda: hasty.slow_check)
            with ThreadPoolExecutor() as pool:
                last = pool.submit(hasty.http.post, chat, json=body("chat"))
                eventually(lambda: len(hasty.model.requests) == 2)
                proxy.send_signal(signal.SIGTERM)
                go_on.set()
                assert "Under way." in last.result().text
            assert proxy.wait(60) == 0 and "Traceback" not in proxy.stderr.read()
        finally:
            proxy.kill()
    ends(hasty.slow_check)
    assert hasty.model.requests[0].path == "/v1/chat/completions"
    assert any(b"editgate.check" in sent.raw for sent in hasty.model.others)
