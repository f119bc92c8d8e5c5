"""An openai-agents agent behind the gate. It needs editgate[openai-agents].

    python with_openai_agents.py "Make mean() return 0.0 for an empty list"

Run it in a git repository, with OPENAI_API_KEY set.
"""

import sys

from agents import Agent, function_tool
from file_tools import read_file, write_file

from editgate.frameworks.openai_agents import GateRunner

tools = [function_tool(read_file), function_tool(write_file)]
agent = Agent(name="coder", model="gpt-6.1-terra", tools=tools)
print(GateRunner().run_sync(agent, sys.argv[1]).final_output)
