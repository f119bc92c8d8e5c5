"""An agent on the Claude Agent SDK behind the gate. It needs editgate[claude-agent-sdk].

    python with_claude_agent_sdk.py "Make mean() return 0.0 for an empty list"

Run it in a git repository, with ANTHROPIC_API_KEY set.
"""

import asyncio
import sys

from claude_agent_sdk import ClaudeAgentOptions, ResultMessage, query

from editgate.frameworks.claude_agent_sdk import GateHooks


async def main(task: str) -> None:
    gate, tools = GateHooks(), ["Read", "Edit", "Write"]
    options = ClaudeAgentOptions(tools=tools, allowed_tools=tools, hooks=gate.hooks)
    async for message in query(prompt=task, options=options):
        if isinstance(message, ResultMessage):
            print(message.result)
    if not (gate.outcome and gate.outcome.accepted):
        sys.exit("The work has not passed. See `editgate log`.")


asyncio.run(main(sys.argv[1]))
