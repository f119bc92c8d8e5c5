"""A pydantic-ai agent behind the gate. It needs editgate[pydantic-ai].

    python with_pydantic_ai.py "Make mean() return 0.0 for an empty list"

Run it in a git repository, with ANTHROPIC_API_KEY set.
"""

import sys

from file_tools import read_file, write_file
from pydantic_ai import Agent

from editgate.frameworks.pydantic_ai import GateCapability

agent = Agent(
    "anthropic:claude-sonnet-5-6", tools=[read_file, write_file], capabilities=[GateCapability()]
)
print(agent.run_sync(sys.argv[1]).output)
