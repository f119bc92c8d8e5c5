// Written by `editgate hook install opencode`; `editgate hook uninstall opencode` removes it.
import { spawn, spawnSync } from "node:child_process";

const [PROGRAM, ...ARGUMENTS] = __COMMAND__;
const EDIT_TOOLS = new Set(__TOOLS__);
const PASSIVE_TOOLS = new Set(["read", "glob", "grep", "list", "webfetch", "todowrite", "task"]);

export const Editgate = async ({ directory, client }) => {
  // A subagent runs in a session of its own, and its work belongs to its parent's.
  const parents = new Map();
  const outermost = (session) => (parents.has(session) ? outermost(parents.get(session)) : session);
  const eventText = (name, session, more) =>
    JSON.stringify({
      hook_event_name: name,
      session_id: outermost(session),
      agent_id: parents.has(session) ? session : "",
      cwd: directory,
      ...more,
    });

  const running = new Map();

  const ask = (input) =>
    new Promise((resolve, reject) => {
      const child = spawn(PROGRAM, ARGUMENTS, { cwd: directory, stdio: ["pipe", "pipe", "ignore"] });
      const chunks = [];
      child.stdout.on("data", (chunk) => chunks.push(chunk));
      child.stdin.on("error", () => {});
      child.on("error", reject);
      child.on("close", (code) =>
        code === 0
          ? resolve(Buffer.concat(chunks).toString() || "{}")
          : reject(new Error(`editgate could not check this edit (exit code ${code}).`)),
      );
      child.stdin.end(input);
    }).then(JSON.parse);

  const tell = (answer) => {
    if (!answer.systemMessage) return;
    const body = { message: answer.systemMessage, variant: "warning" };
    client.tui.showToast({ body }).catch(() => {});
    if (process.argv.includes("run")) console.error(answer.systemMessage);
  };

  return {
    "chat.message": async ({ sessionID }, { parts }) => {
      if (parents.has(sessionID)) return;
      const prompt = parts.map((part) => part.text ?? "").join("\n");
      await ask(eventText("UserPromptSubmit", sessionID, { prompt })).then(tell, () => {});
    },
    "tool.execute.before": async ({ tool, sessionID, callID }, { args }) => {
      const call = { tool_name: tool, tool_input: args, tool_use_id: callID };
      if (PASSIVE_TOOLS.has(tool)) return;
      if (!EDIT_TOOLS.has(tool)) {
        running.set(callID, call);
        return ask(eventText("PreToolUse", sessionID, call)).then(tell, () => {});
      }
      const answer = await ask(eventText("PreToolUse", sessionID, call));
      const reason = answer.hookSpecificOutput?.permissionDecisionReason;
      if (reason) throw new Error(reason);
      tell(answer);
    },
    "tool.execute.after": async ({ sessionID, callID }) => {
      const call = running.get(callID);
      running.delete(callID);
      if (call) await ask(eventText("PostToolUse", sessionID, call)).then(tell, () => {});
    },
    event: async ({ event }) => {
      const { id, parentID } = event.properties?.info ?? {};
      if (event.type === "session.created" && parentID) parents.set(id, parentID);
      if (event.type !== "session.idle") return;
      const input = eventText("Stop", event.properties.sessionID, { can_resume: false });
      if (!process.argv.includes("run")) return ask(input).then(tell, () => {});
      // `opencode run` exits without waiting for a plugin.
      const done = spawnSync(PROGRAM, ARGUMENTS, { cwd: directory, input, encoding: "utf8" });
      tell(JSON.parse(done.stdout || "{}"));
    },
  };
};
