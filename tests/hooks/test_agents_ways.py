"""Where an agent's events differ from the plain case of one session in one repository."""

import json
import shutil
import subprocess
import sys

from support.repos import need, new_repo

from editgate.hooks.events import Event
from editgate.hooks.install import install
from editgate.hooks.places import concerned


def test_a_stop_concerns_the_project_and_every_root(tmp_path):
    project, other = (new_repo(tmp_path.resolve() / name, {"a": ""}) for name in "pq")
    inner, cache = new_repo(project / "vendor", {"a": ""}), {"XDG_CACHE_HOME": str(tmp_path)}

    claudes = Event({"hook_event_name": "Stop", "session_id": "a", "cwd": str(inner)})
    assert project in concerned(claudes, cache | {"CLAUDE_PROJECT_DIR": str(project)})[0]
    roots = [str(project), str(other)]
    cursors = Event({"hook_event_name": "stop", "workspace_roots": roots, "cwd": roots[0]})
    assert concerned(cursors, cache)[0] == [project, other]


def test_cursor_gets_a_notice_in_the_one_field_that_it_shows():
    assert (
        "not checked" in Event({"hook_event_name": "stop"}).allow("not checked")["followup_message"]
    )


def test_an_opencode_subagent_works_in_its_parents_session(tmp_path, monkeypatch):
    monkeypatch.setattr("editgate.hooks.install._try_out", lambda command: None)
    need(shutil.which("node"), "node")
    log, plugin = tmp_path / "event.json", tmp_path / "plugin.mjs"
    record = f"import sys; open({str(log)!r}, 'w').write(sys.stdin.read())"
    install("opencode", plugin, [sys.executable, "-c", record])
    script = f"""
        const plugin = await import({json.dumps(plugin.as_uri())});
        const hooks = await plugin.Editgate({{directory: "."}});
        const info = {{id: "child", parentID: "parent"}};
        await hooks.event({{event: {{type: "session.created", properties: {{info}}}}}});
        await hooks.event({{event: {{type: "session.idle", properties: {{sessionID: "child"}}}}}});
    """
    subprocess.run(["node", "--input-type=module", "-e", script], check=True)

    event = json.loads(log.read_text())
    assert (event["session_id"], event["agent_id"]) == ("parent", "child")
