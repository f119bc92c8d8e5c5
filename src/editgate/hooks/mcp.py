"""The check as an MCP tool."""

import asyncio
import threading
from collections.abc import Callable
from typing import Annotated, Any

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, TextContent, ToolAnnotations
from pydantic import Field

from editgate import __version__
from editgate.depths import Depth
from editgate.errors import EditgateError

_Edit = Annotated[
    str | None,
    Field(
        description="A unified diff, SEARCH/REPLACE blocks, a `*** Begin Patch`, or paths above "
        "fenced whole files. Leave it out to check the uncommitted work that is on disk."
    ),
]
_Depth = Annotated[
    Depth,
    Field(
        description="apply: the edit fits the files. static: also compile and lint. affected: "
        "also the tests that it can reach. full: also type checkers and every test."
    ),
]
_Base = Annotated[str | None, Field(description="A git revision to compare with.")]
_MustPass = Annotated[tuple[str, ...], Field(description="Ids of tests that have to pass.")]


def server_for(judge: Callable[..., dict[str, Any]]) -> MCPServer:
    """`judge` takes the arguments of `Gate.check`, and gives the verdict's JSON."""
    server = MCPServer(
        "editgate",
        instructions="Call `check` before you say that a change to this repository is done.",
        version=__version__,
        log_level="WARNING",
    )

    @server.tool(annotations=ToolAnnotations(read_only_hint=True, open_world_hint=False))
    async def check(
        edit: _Edit = None, depth: _Depth = "full", base: _Base = None, must_pass: _MustPass = ()
    ) -> CallToolResult:
        """Compile, lint and test a change in a copy of the repository. Nothing is written.

        Only what the change breaks is reported, not what was already failing.
        """
        cancel = threading.Event()
        try:
            verdict = await asyncio.to_thread(
                judge, edit, base=base, depth=depth, must_pass=must_pass, cancel=cancel
            )
        except EditgateError as error:
            raise ToolError(str(error)) from None
        finally:
            cancel.set()  # stops the tests if the client has given up
        return CallToolResult(
            content=[TextContent(type="text", text=f"{verdict['status']}\n{verdict['feedback']}")],
            structured_content=verdict,
            is_error=verdict["status"] == "error",
        )

    return server
