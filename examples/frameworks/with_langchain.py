"""A LangChain agent behind the gate. It needs editgate[langchain] and langchain-anthropic.

    python with_langchain.py "Make mean() return 0.0 for an empty list"

Run it in a git repository, with ANTHROPIC_API_KEY set.
"""

import sys

from file_tools import read_file, write_file
from langchain.agents import create_agent

from editgate.frameworks.langchain import GateMiddleware

agent = create_agent(
    "anthropic:claude-sonnet-5-6", [read_file, write_file], middleware=[GateMiddleware()]
)
state = agent.invoke({"messages": [{"role": "user", "content": sys.argv[1]}]})
print(state["messages"][-1].text)
