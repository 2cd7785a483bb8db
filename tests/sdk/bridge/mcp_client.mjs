// @ts-check
// A host's session with `codex-bridge mcp`. Its argument is the folder where the MCP client is installed.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createRequire } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";

const require = createRequire(`${process.argv[2]}/`);
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
const { LoggingMessageNotificationSchema } = require("@modelcontextprotocol/sdk/types.js");

const bridge = String(process.env.BRIDGE);
const cwd = process.cwd();
const client = new Client({ name: "test", version: "0" });
/** @type {string[]} */
const states = [];
client.setNotificationHandler(LoggingMessageNotificationSchema, (/** @type {any} */ { params: { data } }) => {
  assert.equal(data.type, "runStateChanged");
  states.push(data.record.state);
});

/**
 * The client checks each result against the tool's output schema.
 * @param {string} name
 * @param {object} args
 * @param {object} [options]
 * @returns {Promise<Record<string, any>>}
 */
async function call(name, args, options) {
  const result = await client.callTool({ name, arguments: args }, undefined, options);
  return { text: result.content[0].text, isError: result.isError, ...result.structuredContent };
}

/** @param {string[]} expected */
async function notified(expected) {
  while (states.length < expected.length) await sleep(5);
  assert.deepEqual(states.splice(0), expected);
}

await client.connect(new StdioClientTransport({ command: bridge, args: ["mcp"], env: process.env }));
const { tools } = await client.listTools();
const names = ["dispatch", "resume", "status", "wait", "answer", "interrupt", "list", "events", "diff", "undo"];
assert.deepEqual(tools.map((/** @type {any} */ tool) => tool.name), names.map((name) => `codex_${name}`));
assert.deepEqual(tools[0].inputSchema.required, ["cwd", "prompt"]);
for (const name of ["runId", "state", "needsHuman", "stalled"]) assert(tools[2].outputSchema.required.includes(name));

// Mistakes are results that a model can read, and none of them starts a daemon.
for (const [args, words] of [
  [{ prompt: "ask" }, /cwd/],
  [{ cwd, prompt: "ask", policy: { exce: "approve" } }, /exce/],
  [{ cwd, prompt: "ask", sandboxMode: "read-only" }, /sandboxMode/],
]) {
  const refused = await call("codex_dispatch", args);
  assert(refused.isError);
  assert.match(refused.text, /** @type {RegExp} */ (words));
}
assert.match((await call("codex_wait", { runId: "run-any" })).text, /no daemon/);

const settings = { policy: { fileChange: "deny" }, inherit: true };
const blocked = await call("codex_dispatch", { cwd, prompt: "ask", ...settings, wait: true });
const { runId } = blocked;
assert(blocked.text.startsWith(`run ${runId} is BLOCKED and needs a human answer:\n`));
assert.deepEqual([blocked.needsHuman, blocked.stalled, blocked.timedOut, blocked.exitCode], [true, false, false, 10]);
await notified(["starting", "running", "blocked"]);
const listing = await call("codex_list", { state: "blocked" });
assert.deepEqual([listing.blockedCount, listing.runs[0].runId, listing.runs[0].needsHuman], [1, runId, true]);
assert.equal((await call("codex_list", { state: "failed" })).runs.length, 0);

await call("codex_answer", { runId, requestId: blocked.pending[0].requestId, answer: "accept" });
const completed = await call("codex_wait", { runId });
assert.equal(completed.text, `run ${runId} completed\nMade it.`);
assert.deepEqual([completed.needsHuman, completed.stalled, completed.exitCode], [false, false, 0]);
await notified(["running", "completed"]);
const page = await call("codex_events", { runId, since: completed.eventCount - 1 });
assert.deepEqual([page.events[0].method, page.next], ["bridge/finished", completed.eventCount]);

// Notifications go on after a restart of the daemon.
execFileSync(bridge, ["daemon", "stop"]);
await call("codex_resume", { runId, prompt: "linger" });
await notified(["starting", "running"]);
const timedOut = await call("codex_wait", { runId, timeoutMs: 50 });
assert.deepEqual([timedOut.timedOut, timedOut.exitCode], [true, 11]);
assert.match(timedOut.text, /has not finished. Call codex_wait again/);

// A wait reports progress, and cancelling it leaves the run alone.
const cancel = new AbortController();
const onprogress = (/** @type {{progress: number, message: string}} */ { progress, message }) => {
  if (progress >= 2 && message.includes(runId)) cancel.abort("enough");
};
await assert.rejects(call("codex_wait", { runId }, { signal: cancel.signal, onprogress }), /enough/);
assert.equal((await call("codex_status", { runId })).state, "running");

assert.equal((await call("codex_interrupt", { runId })).exitCode, 13);
await notified(["interrupted"]);
await client.close();
console.log("every step passed");
