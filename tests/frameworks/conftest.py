import os

import pytest
from support.loop import project

# Nothing may look for a real key, or report home.
_FOREIGN = ("ANTHROPIC_", "CLAUDE", "OPENAI_", "LANGSMITH_", "LANGCHAIN_", "OTEL_", "AWS_")
_OFF = (
    *("OPENAI_AGENTS_DISABLE_TRACING", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"),
    *("DISABLE_AUTOUPDATER", "DISABLE_TELEMETRY"),
)


@pytest.fixture(autouse=True)
def _only_the_scripted_model(server, monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith(_FOREIGN)]:
        monkeypatch.delenv(name)
    for name in _OFF:
        monkeypatch.setenv(name, "1")
    for provider, url in (("ANTHROPIC", server.url), ("OPENAI", server.openai_url)):
        monkeypatch.setenv(f"{provider}_BASE_URL", url)
        monkeypatch.setenv(f"{provider}_API_KEY", "dummy")
    # openai-agents shares its connections, which belong to one test's event loop.
    monkeypatch.setattr("agents.models.openai_provider._http_client", None)
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "claude"))


@pytest.fixture
def repo(make_repo, monkeypatch):
    """`BAD` is stopped at the edit, and `WRONG` only at the finish."""
    files = project("retry: {attempts: 3}\n")
    check = "[{name: suite, run: '! grep WRONG stats.py'}]"
    files["editgate.yaml"] = files["editgate.yaml"].replace("checks: []", f"checks: {check}")
    monkeypatch.chdir(root := make_repo(files))
    return root
