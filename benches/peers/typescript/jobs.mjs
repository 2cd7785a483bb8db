// @ts-check
// Does jobs at once through the TypeScript SDK, and prints their answers on one line.
import { Codex } from "@openai/codex-sdk";

const codex = new Codex({ codexPathOverride: process.env.CODEX_BIN });
/** @type {() => Promise<string>} */
const job = async () => (await codex.startThread({ sandboxMode: "read-only" }).run("Do the job.")).finalResponse;
console.log((await Promise.all(Array.from({ length: Number(process.argv[2]) }, job))).join(""));
