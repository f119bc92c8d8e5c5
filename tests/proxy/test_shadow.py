"""Shadow mode records verdicts, alters no byte and holds nothing back."""

import json
import threading

import httpx2
import pytest
from support.proxy import BROKEN, PATHS, SLOW, WIRES, body, edit, steps, text_edit, thinking
from support.sandbox import eventually

from editgate.testing import HttpError, Say


@pytest.fixture
def shadow(rigs):
    return rigs(more="mode: shadow")


@pytest.mark.parametrize(("api", "stream"), WIRES)
def test_a_bad_edit_is_recorded_and_delivered(shadow, api, stream):
    shadow.model.script(thinking(edit(BROKEN)), thinking(text="Done."))

    assert shadow.agent(api, stream).work().text == "Done."

    assert BROKEN in shadow.stats and len(shadow.model.requests) == 2
    eventually(lambda: [outcome.reason for outcome in shadow.outcomes()] == ["shadow"])
    assert steps(*shadow.outcomes()) == [("edit", "rejected"), ("finish", "rejected")]


@pytest.mark.parametrize(("api", "stream"), WIRES)
def test_no_byte_is_altered(shadow, api, stream):
    sent = json.dumps(body(api, stream), indent=1).encode()
    faults = [Say("Hi.", garble_after=1), Say("Hi.", end_after=2), HttpError(429)]
    shadow.model.script(thinking(edit(BROKEN)), *faults)

    got = [shadow.http.post(shadow.url + PATHS[api], content=sent).content for _ in range(4)]

    assert [(r.raw, r.sent) for r in shadow.model.requests] == [(sent, data) for data in got]
    eventually(lambda: any(steps(o) == [("edit", "rejected")] for o in shadow.outcomes()))


def test_a_stream_flows_as_it_comes_and_a_cut_stays_a_cut(shadow):
    go_on = threading.Event()
    shadow.model.script(Say("Hi.", pause=go_on, drop_after=-1))

    with shadow.http.stream("POST", f"{shadow.url}/v1/messages", json=body(stream=True)) as got:
        pieces = got.iter_raw()
        assert b"message_start" in next(pieces)
        go_on.set()
        with pytest.raises(httpx2.RemoteProtocolError):
            list(pieces)


def test_a_slow_check_holds_nothing(shadow):
    shadow.model.script(text_edit(SLOW))

    assert shadow.agent("chat", tools=()).work().text == text_edit(SLOW)

    eventually(lambda: shadow.slow_check)
    shadow.release()
    eventually(lambda: "accepted" in [outcome.status for outcome in shadow.outcomes()])
