"""Choosing a sandbox, its image, and the toolchains that it shows."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from support.repos import commit, need, write
from support.sandbox import IMAGE, engine, settings_for

from editgate.errors import CheckError
from editgate.policy.sandbox import SandboxSettings
from editgate.sandbox import bubblewrap, image, landlock, open_sandbox, reaper, seatbelt
from editgate.sandbox.base import Command, View


@pytest.fixture
def run(repo, tmp_path):
    """Runs a script in a sandbox of its own."""
    view = View(repo, tmp_path / "copy", tmp_path / "scratch")
    view.copy.mkdir()

    def run(settings, script):
        sandbox = open_sandbox(SandboxSettings(**settings), repo)
        try:
            return sandbox.identity, sandbox.run(view, Command(["sh", "-c", script], timeout=60))
        finally:
            sandbox.close()

    return run


def test_auto_takes_the_strongest_there_is(run, tmp_path, monkeypatch):
    settings_for("bubblewrap")
    assert run({}, ":")[0].startswith("bubblewrap:")
    assert run(settings_for("docker") | {"kind": "auto"}, ":")[0].startswith("docker:")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert run({}, ":")[0].startswith(settings_for("landlock")["kind"])


def test_where_nothing_confines_it_takes_a_persons_word(run, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("EDITGATE_SANDBOX")
    for kind in (landlock, seatbelt):
        monkeypatch.setattr(kind, "usable", lambda: False)
    with pytest.raises(CheckError, match="sudo apt install bubblewrap"):
        run({}, ":")
    assert run({"kind": "process"}, ":")[0].startswith("process:")
    monkeypatch.setenv("EDITGATE_SANDBOX", "process")
    assert run({}, ":")[0].startswith("process:")


def test_one_that_is_named_and_missing_is_an_error(run, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")
    with pytest.raises(CheckError, match="apt install bubblewrap"):
        run({"kind": "bubblewrap"}, ":")
    with pytest.raises(CheckError, match="Docker does not answer"):
        run({"image": IMAGE}, ":")


def test_a_sandbox_that_fails_is_not_a_command_that_fails(run, tmp_path):
    settings = settings_for("bubblewrap")
    (tmp_path / "copy").rmdir()
    with pytest.raises(CheckError, match="sandbox failed"):
        run(settings, ":")


def test_toolchains_in_the_home_folder_come_without_credentials(run, tmp_path, monkeypatch):
    home, node = tmp_path / "home", ".nvm/versions/node/v22"
    needed = [".cargo/bin/cargo", ".cargo/registry/x", ".rustup/toolchains/x", f"{node}/bin/node"]
    needed += [f"{node}/lib/npm", ".pyenv/shims/python", ".pyenv/versions/x", "pipx/t/bin/tool"]
    needed += ["maven/bin/m2.conf", "maven/boot/x.jar", "maven/conf/logging/x"]
    private = [".cargo/credentials.toml", f"{node}/etc/npmrc", ".local/share/keyring", ".npmrc"]
    private += ["maven/conf/settings.xml"]
    write(home, {name: f"{name}\n" for name in [*needed, *private, ".local/bin/other"]})
    (home / ".local/bin/tool").symlink_to(home / "pipx/t/bin/tool")
    entries = [home / name for name in (".cargo/bin", f"{node}/bin", ".pyenv/shims", ".local/bin")]
    entries.append(home / "maven/bin")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PATH", ":".join(map(str, [*entries, home, "/usr/bin", "/bin"])))
    for name in ("CARGO_HOME", "RUSTUP_HOME"):
        monkeypatch.delenv(name, raising=False)
    script = f"cd {home}; cat {' '.join(needed + private)} ~/.cargo/registry/x 2>/dev/null"
    _, done = run(settings_for("bubblewrap"), script)
    assert done.output.split() == [*needed, ".cargo/registry/x"]


def test_the_policy_can_open_the_network(run):
    script = "readlink /proc/self/ns/net"
    _, done = run(settings_for("bubblewrap", network=True), script)
    assert done.output.strip() == os.readlink("/proc/self/ns/net")


def test_an_orphan_can_be_found_by_its_mark():
    mark = os.urandom(8).hex()
    argv = [sys.executable, "-c", "print(flush=True); input()"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(argv, env={reaper.MARK: mark}, **pipes) as orphan:
        orphan.stdout.readline()
        reaper.kill(reaper.marked(mark))
    assert orphan.returncode == -9


def tags(client):
    return {tag for one in client.images.list() for tag in one.tags}


def test_an_image_is_built_from_what_is_committed(run, repo):
    client = engine()
    settings = {"dockerfile": "ci/Dockerfile", "read": ["/usr"]}
    files = {"ci/Dockerfile": f"FROM {IMAGE}\r\nCOPY deps/ /deps/\r\n", "deps/list": "one"}
    write(repo, files)
    with pytest.raises(CheckError, match="not committed"):
        run(settings, ":")
    commit(repo, {})
    first, done = run(settings, "cat /deps/list")
    assert done.output == "one"
    commit(repo, {"unrelated": ""})
    write(repo, {"deps/list": "two"})
    assert run(settings, ":")[0] == first
    commit(repo, {})
    before = tags(client)
    assert run(settings, "cat /deps/list")[1].output == "two"
    after = tags(client)
    assert len(before - after) == len(after - before) == 1
    client.images.remove(*(after - before))


def test_a_dockerfile_that_needs_buildkit(run, repo, tmp_path, monkeypatch):
    client = engine()
    # An old client has BuildKit in it, and a new one needs the buildx plugin.
    monkeypatch.setenv("DOCKER_BUILDKIT", "1")
    clients = [shutil.which("docker", path=folder) for folder in os.get_exec_path()]
    able = [c for c in clients if c and "--secret" in subprocess.getoutput(f"{c} build --help")]
    need(able, "a docker command with BuildKit")
    # The tests' engine has no network to give a build.
    (wrapper := tmp_path / "docker").write_text(f'#!/bin/sh\nexec {able[0]} "$@" --network=none\n')
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    # The image has no programs, so its build gets the host's shell by a bind mount.
    for file in ["/bin/sh", *re.findall(r"/\S+", subprocess.getoutput("ldd /bin/sh"))]:
        (copy := repo / "tools" / file.removeprefix("/usr").lstrip("/")).parent.mkdir(
            parents=True, exist_ok=True
        )
        shutil.copy(file, copy)
    recipe = (
        f"FROM {IMAGE}\nRUN --mount=source=tools,target=/usr \\\n# a comment\n"
        "  --mount=type=bind,src=deps,target=/in read x </in/list; echo $x /in/* >/seen\n"
    )
    files = {
        "Dockerfile": recipe,
        ".dockerignore": "**/*.key",
        "deps/list": "one",
        "deps/a.key": "",
    }
    commit(repo, files)
    settings = {"dockerfile": "Dockerfile", "read": ["/usr"]}
    before = tags(client)

    assert run(settings, "cat /seen")[1].output == "one /in/list\n"
    commit(repo, {"deps/list": "two"})
    assert run(settings, "cat /seen")[1].output == "two /in/list\n"
    commit(repo, {"Dockerfile": f"FROM {IMAGE}\nCOPY . /all\n"})
    assert (
        run(settings, "cd /all && git -c safe.directory=/all status -s")[1].output
        == " D deps/a.key\n"
    )
    commit(repo, {"Dockerfile": f"FROM {IMAGE}\nCOPY missing /\n"})
    with pytest.raises(CheckError, match=r"(?s)does not build.*missing"):
        run(settings, ":")
    client.images.remove(*tags(client) - before)


@pytest.mark.parametrize(
    ("recipe", "sources"),
    [
        ("copy --chown=a ./a/ \\\n# b\n  /c*.txt /to", ["a", "c*.txt"]),
        ("COPY --from=x /a /b\nRUN --mount=type=cache,target=/c --mount=from=x,dst=/d make", []),
        ("RUN --mount=target=/all make", ["*"]),
        ('COPY ["a b","/to"]', ["*"]),
        ("ADD $NAME /to", ["*"]),
        ("COPY --parents **/package.json /to", ["*"]),
        ("# escape=`\nCOPY a `\n b /to", ["*"]),
    ],
)
def test_what_a_build_takes(recipe, sources):
    assert image._sources(recipe) == sources


def test_bubblewrap_names_the_cure_for_apparmor(tmp_path, monkeypatch):
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'uid map: Permission denied' >&2; exit 1\n")
    (tmp_path / "bwrap").chmod(0o755)
    (tmp_path / "restricted").write_text("1\n")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(bubblewrap, "_APPARMOR", tmp_path / "restricted")
    assert "apparmor_parser" in bubblewrap.why_unusable()


def test_the_leavings_of_a_dead_editgate_are_swept(run):
    from editgate.sandbox.container import OWNER, owner

    with subprocess.Popen(["true"]) as dead:
        label = f"{owner().rpartition('/')[0]}/{dead.pid}"
    settings = settings_for("docker")
    engine().containers.create(IMAGE, ["true"], labels={OWNER: label})
    run(settings, ":")
    assert not engine().api.containers(all=True, filters={"label": f"{OWNER}={label}"})
