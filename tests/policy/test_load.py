import pytest

from editgate.errors import PolicyError
from editgate.patterns import matches
from editgate.policy import Policy
from editgate.policy.load import MAX_POLICY_BYTES, load_policy, parse_policy

TEXT = """\
version: 1

# Comments and blank lines count as lines.
sandbox: {timeout: 10m, env: "A=${TOKEN}"}
checks:
  - use: ruff
  - name: web
    stage: test
    run: |
      npm ci
      npm test
"""


def parse(text):
    return parse_policy(text if isinstance(text, bytes) else text.encode(), "p.yaml")


def test_values_and_their_lines(monkeypatch):
    monkeypatch.setenv("TOKEN", "secret")
    policy = parse(TEXT)
    assert (policy.sandbox.timeout, policy.sandbox.env) == (600, ("A=${TOKEN}",))
    assert policy.sandbox.source == "p.yaml:4"
    assert [check.source for check in policy.checks] == ["p.yaml:6", "p.yaml:7"]
    assert policy.depth.source == Policy().sandbox.source == ""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(encoding):
    assert parse(TEXT.replace("\n", "\r\n").encode(encoding)) == parse(TEXT)


@pytest.mark.parametrize("text", ["", "\ufeff", "\n# none\n", "---\n", "sandbox:\ncriteria:\n"])
def test_nothing_means_the_defaults(text):
    assert parse(text).model_dump() == Policy().model_dump()


def test_aliases_and_merges():
    policy = parse("checks:\n- &a {use: ruff, paths: src}\n- {<<: *a, use: mypy}\n")
    assert [(c.use, c.paths) for c in policy.checks] == [("ruff", ("src",)), ("mypy", ("src",))]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(25))
PROBLEMS = {
    "mode: shadow\nsandbx: {}": "p.yaml:2: unknown key `sandbx`. Did you mean `sandbox`?",
    "checks:\n- use: ruff\n  path: x": ":3: unknown key `path` in checks[0]. Did you mean `paths`",
    "network: true": "It belongs under `sandbox`",
    "depth: {zzz: 1}": "of: edit, finish",
    "sandbx:": "unknown key `sandbx`",
    "1: 2": "unknown key `1`",
    "\nmode: shaddow": "p.yaml:2: mode: expected 'enforce' or 'shadow'; found `shaddow`",
    "sandbox:\n  timeout: soon": "p.yaml:2: sandbox.timeout: write a duration",
    "sandbox: {timeout: true}": "write a duration",
    "sandbox: {timeout: .inf}": "finite",
    "python: 3.10": "quote it",
    "checks: {use: ruff}": "expected a list",
    "- mode": "the policy: expected keys with values; found a list",
    "mode: shadow\nmode: enforce": 'p.yaml:2: not valid YAML: found duplicate key "mode"',
    "sandbox:\n\tnetwork: true": "p.yaml:2: not valid YAML: a tab",
    "mode:\xa0shadow\nautofix: true": "Line 1 has a no-break space",
    "hooks: {max_blocks: '2'}": "found `2` in quotes",
    "sandbox:\n  files: *.env": "quote a value that starts with *",
    "mode: shadow\n---\nmode: enforce": "another document",
    "mode: !!python/object:os.system x": "not valid YAML",
    "mode: 2026-13-45": "not valid YAML",
    b"# caf\xe9\n": "not valid YAML",
    "version: 2\nnovelty: 1": "p.yaml:1: this policy is of version 2",
    "sandbox: {files: ['a/../b']}": "can match no path",
    "sandbox: {files: ['src\\app']}": "forward slashes",
    f"sandbox: {{files: ['{'{a,b}' * 30}']}}": "at most 256 patterns",
    "a: " + "[" * 200: "at most 32 deep",
    "a: &a [*a]": "aliases written out",
    BOMB: "aliases written out",
    "#" * (MAX_POLICY_BYTES + 1): "at most 256 KiB",
}


@pytest.mark.parametrize(("text", "message"), PROBLEMS.items(), ids=lambda text: repr(text[:25]))
def test_a_bad_policy_names_the_cause(text, message):
    with pytest.raises(PolicyError) as caught:
        parse(text)
    assert message in str(caught.value)


def test_files(tmp_path):
    with pytest.raises(PolicyError, match="No such file"):
        load_policy(tmp_path / "p.yaml")
    (tmp_path / "p.yaml").write_text("mode: shadow\n")
    assert load_policy(tmp_path / "p.yaml").mode == "shadow"


def test_globs_take_braces_and_a_leading_dot():
    globs = ("./{web,app}/**/*.{ts,{m,c}js}", "!*.d.{ts,js}", "{{name}}/**")
    paths = ["web/a.ts", "app/x/b.cjs", "{{name}}/c", "web/a.d.ts", "lib/web/a.ts", "web/a.js"]
    assert [path for path in paths if matches(globs, path)] == paths[:3]
