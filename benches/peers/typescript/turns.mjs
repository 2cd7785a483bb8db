// @ts-check
// Runs turns on one thread through the TypeScript SDK, and prints the milliseconds that each took.
import { Codex } from "@openai/codex-sdk";

const [count, prompt, answer] = process.argv.slice(2);
const thread = new Codex({ codexPathOverride: process.env.CODEX_BIN }).startThread({ sandboxMode: "read-only" });
/** @type {number[]} */
const times = [];
while (times.length < Number(count)) {
  const began = performance.now();
  const turn = await thread.run(prompt);
  times.push(performance.now() - began);
  if (turn.finalResponse !== answer) throw new Error(`the answer was ${JSON.stringify(turn.finalResponse)}`);
}
console.log(JSON.stringify(times));
