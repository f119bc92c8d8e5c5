import asyncio
import os

import pytest
from support.repos import PROJECT, cli_argv, replace

from editgate.cli.launch import stop_daemon

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("warm", ["on", "off"])
def test_the_sdks_client_checks_an_edit_over_stdio(repo, warm):
    from mcp import Client, StdioServerParameters

    program, *args = cli_argv(
        "mcp", "--repo", repo, "--python", f"{os.environ['VIRTUAL_ENV']}/bin/python"
    )

    async def talk():
        server = StdioServerParameters(command=program, args=args, env={"EDITGATE_WARM": warm})
        async with Client(server) as client:
            tools = (await client.list_tools()).tools
            wrong = await client.call_tool("check", {"edit": replace("stats.py", " / ", " * ")})
            clean = await client.call_tool("check", {"depth": "static"})
            return tools, wrong, clean, await client.call_tool("check", {"base": "nowhere"})

    try:
        (tool,), wrong, clean, misuse = asyncio.run(talk())
    finally:
        assert stop_daemon(repo) == (warm == "on")
    assert tool.name == "check" and tool.annotations.read_only_hint
    assert wrong.structured_content["status"] == "rejected" and not wrong.is_error
    assert "test_mean" in wrong.content[0].text
    assert clean.structured_content["status"] == "accepted"
    assert misuse.is_error and "no revision" in misuse.content[0].text
    assert (repo / "stats.py").read_text() == PROJECT["stats.py"]
