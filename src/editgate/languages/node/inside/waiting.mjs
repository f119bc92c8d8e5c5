// Loads a test runner, waits for one command from editgate, and then runs it as a shell would have.
// Usage: node waiting.mjs (vitest | jest) PIPE
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";

const [tool, pipe] = process.argv.slice(2);
const manifest = createRequire(join(process.cwd(), "package.json")).resolve(`${tool}/package.json`);
const require = createRequire(manifest);
const within = (path) => pathToFileURL(join(dirname(manifest), path)).href;

process.env.NODE_ENV ??= "test"; // as both do when they start
try {
  if (tool === "vitest") {
    await import(within("dist/node.js"));
  } else {
    require("jest-cli");
    const core = createRequire(require.resolve("@jest/core"));
    for (const name of ["jest-config", "jest-runner", "jest-runtime", "@jest/reporters"]) core(name);
  }
} catch {
  // Another version has other files. It is only slower without them.
}

const { argv, env } = JSON.parse(readFileSync(pipe, "utf8"));
Object.assign(process.env, env);

// The shell does the rest of the command, and says what it would have passed to the runner.
const [shell, option, script, ...rest] = argv;
const standIn = `${tool}() { printf '%s\\0' "$@" >&3; }\n`;
const { status, output } = spawnSync(shell, [option, standIn + script, ...rest], {
  stdio: ["ignore", "inherit", "inherit", "pipe"],
  maxBuffer: Infinity,
});
if (status !== 0) process.exit(status ?? 1);

const { bin } = require(manifest);
const program = bin[tool] ?? bin;
const given = output[3].toString().split("\0").slice(0, -1);
// In place, since what was loaded may hold on to this very array.
process.argv.splice(1, Infinity, join(dirname(manifest), program), ...given);
await import(within(program));
