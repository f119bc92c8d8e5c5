"""A graph of your own behind the gate. It needs editgate[langchain] and langchain-anthropic.

    python with_langgraph.py "Make mean() return 0.0 for an empty list"

Run it in a git repository, with ANTHROPIC_API_KEY set. The middleware's hooks are the nodes.
"""

import sys

from file_tools import read_file, write_file
from langchain.chat_models import init_chat_model
from langgraph.graph import END, START, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from editgate.frameworks.langchain import GateMiddleware, GateState

gate, tools = GateMiddleware(), [read_file, write_file]
model = init_chat_model("anthropic:claude-sonnet-5-6").bind_tools(tools)

graph = StateGraph(GateState)
graph.add_node("begin", gate.before_agent)
graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
graph.add_node("count", gate.after_model)
graph.add_node("tools", ToolNode(tools, wrap_tool_call=gate.wrap_tool_call))
graph.add_node("finish", gate.after_agent)
graph.add_edge(START, "begin").add_edge("begin", "model").add_edge("model", "count")
graph.add_conditional_edges("count", tools_condition, {"tools": "tools", END: "finish"})
graph.add_edge("tools", "model")
graph.add_conditional_edges("finish", lambda state: state.get("jump_to") or END)

state = graph.compile().invoke({"messages": [{"role": "user", "content": sys.argv[1]}]})
print(state["messages"][-1].text)
