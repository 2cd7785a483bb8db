// The person in `browser.rs`: node browser.ts SCENARIO SERVER, where SERVER is JSON that says how to start it.

import assert from "node:assert/strict";
import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import http from "node:http";
import path from "node:path";
import { createInterface } from "node:readline";
import { type Browser, type BrowserContext, type Locator, type Page, chromium } from "playwright-core";

const TOKEN = "0123456789abcdef";
const PATIENCE_MS = 90_000;
const { program, cwd, env }: { program: string; cwd: string; env: Record<string, string> } = JSON.parse(process.argv[3]);
const complaints: string[] = [];
let server: ChildProcess, link: URL, browser: Browser, context: BrowserContext;

async function startServer(variables: Record<string, string> = {}) {
  variables = { ...env, CODEX_WEB_PORT: link?.port ?? "0", ...variables };
  server = spawn(program, { cwd, env: variables, stdio: ["ignore", "pipe", "inherit"] });
  for await (const line of createInterface(server.stdout)) return (link = new URL(line.split(" ")[1]));
  assert.fail("the server printed no link");
}

async function stopServer() {
  server.kill("SIGTERM");
  assert.deepEqual(await once(server, "exit"), [0, null]);
}

async function openTab(url: URL | string) {
  if (!browser) {
    const names = process.env.PATH.split(path.delimiter).flatMap((folder) => ["chromium", "google-chrome"].map((name) => path.join(folder, name)));
    const executablePath = process.env.CHROMIUM ?? names.find(existsSync) ?? assert.fail("put chromium on PATH, or name it in CHROMIUM");
    const args = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
    browser = await chromium.launch({ executablePath, args });
    context = await browser.newContext({ viewport: { width: 1180, height: 990 } });
    context.setDefaultTimeout(PATIENCE_MS);
  }
  const tab = await context.newPage();
  tab.on("pageerror", (error) => complaints.push(error.message));
  tab.on("dialog", (dialog) => (dialog.type() === "confirm" ? dialog.accept() : complaints.push(dialog.message())));
  await tab.goto(String(url));
  return tab;
}

const sees = (tab: Page, text: string | RegExp) => tab.locator("#scroller").getByText(text).first().waitFor();
const reaches = (tab: Page, state: string) => tab.locator(`#status[data-state=${state}]`).waitFor();
const press = (within: Page | Locator, name: string) => within.getByRole("button", { name, exact: true }).click();
const messages = (tab: Page) => tab.locator(".message").allTextContents();

async function say(tab: Page, text: string, button = "Send") {
  await tab.locator("#send:enabled").waitFor();
  await tab.getByLabel("Message").fill(text);
  await press(tab, button);
}

/** Resolves once the reply's head is in. */
async function request(route: string, headers: http.OutgoingHttpHeaders = {}, body?: string): Promise<http.IncomingMessage> {
  headers = { authorization: `Bearer ${link.hash.slice("#token=".length)}`, "content-type": "application/json", ...headers };
  const sent = http.request(new URL(route, link), { method: body ? "POST" : "GET", headers, agent: false });
  return (await once(sent.end(body), "response"))[0];
}

/** The log's entries, up to the first that is of the type `last`. */
async function entries(id: string, headers: http.OutgoingHttpHeaders, last: string) {
  const response = await request(`/api/conversations/${id}/events`, headers);
  const all: { id: string; type?: string }[] = [];
  for await (const line of createInterface(response)) {
    if (line.startsWith("id: ")) all.push({ id: line.slice(4) });
    if (line.startsWith("data: ") && (all.at(-1).type = JSON.parse(line.slice(6)).type) === last) break;
  }
  response.destroy();
  return all;
}

const scenarios: Record<string, () => Promise<void>> = {
  async conversation() {
    const [start, name] = ["Before the reload, <script>document.title = 'run'</script> ", "<script>alert(1)<.txt"];
    const firstTurn = [`${start}and after it.`, "All done."];
    const tab = await openTab(await startServer({ CODEX_WEB_TOKEN: TOKEN }));
    await say(tab, "Greet <b>me</b>");
    await sees(tab, "Before the reload");
    assert(!tab.url().includes(TOKEN));

    await tab.reload();
    await sees(tab, "Before the reload");
    assert.deepEqual(await messages(tab), [start]);
    console.log("open the gate");
    await reaches(tab, "waiting");
    assert.deepEqual(await messages(tab), [firstTurn[0]]);

    const second = await openTab(tab.url());
    assert.match(await second.locator(".request pre").textContent(), /echo granted \| tee/);
    await press(second, "Allow");
    for (const each of [second, tab]) {
      await each.bringToFront();
      await each.locator(".changes").getByText(`Changed ${name}`).waitFor();
      await reaches(each, "ready");
      await sees(each, "Allowed by you");
      await sees(each, /^granted\n$/);
      assert.deepEqual(await messages(each), firstTurn);
      assert.match(await each.locator("#usage").textContent(), /^\d+ tokens$/);
      assert.equal(await each.locator("body script, body img, .user b, nav b, .request").count(), 0);
      assert.equal(await each.title(), "Codex");
    }
    await second.close();

    const id = new URL(tab.url()).hash.slice(1);
    const all = await entries(id, {}, "finished");
    assert.deepEqual(await entries(id, { "last-event-id": all[4].id }, "finished"), all.slice(5));

    await say(tab, "Clean up");
    await tab.locator(".request").getByText("a line to read").waitFor();
    await tab.getByLabel("Reason").fill("Keep to the project");
    await press(tab, "Deny");
    await sees(tab, "Denied by you: Keep to the project");
    await sees(tab, "Changed later.txt");
    await press(tab.locator(".changes").last(), "Undo");
    await tab.getByText("Left it.").waitFor({ state: "detached" });
    assert.deepEqual(["later.txt", name].map((file) => existsSync(path.join(cwd, file))), [false, true]);

    await say(tab, "Wait for me");
    await say(tab, "Go left", "Steer");
    await sees(tab, "Heard: Go left");
    await press(tab, "Stop");
    await sees(tab, "interrupted");
    await tab.reload();
    // These are the log's words, so the whole log has been read, with the turn that was undone.
    await sees(tab, /^the run was interrupted/);
    assert.deepEqual(await messages(tab), [...firstTurn, "Heard: Go left"]);

    // The tab stays open, and comes back with a cursor from the earlier process.
    await stopServer();
    await reaches(tab, "offline");
    await startServer({ CODEX_WEB_TOKEN: TOKEN });
    await reaches(tab, "ready");
    assert.equal((await entries(id, { "last-event-id": all[4].id }, "missed")).length, 1);
    await sees(tab, `Changed ${name}`);
    assert.deepEqual(await messages(tab), [...firstTurn, "Heard: Go left"]);
    assert.deepEqual(await tab.locator("nav a").allTextContents(), ["Greet <b>me</b>"]);

    await say(tab, "Hang");
    await sees(tab, "Hanging");
    process.kill(Number(execFileSync("pgrep", ["-P", String(server.pid), "-f", "app-server"])), "SIGKILL");
    await tab.locator(".note.bad").waitFor();
    await say(tab, "Again");
    await sees(tab, "Still here.");

    // A server that is told to stop waits for the run, and still takes the answer that it needs.
    await reaches(tab, "waiting");
    const stopped = stopServer();
    await press(tab, "Allow");
    await stopped;
  },

  async refusals() {
    await startServer();
    const status = async (...args: Parameters<typeof request>) => (await request(...args)).destroy().statusCode;
    const [list, prompt] = ["/api/conversations", JSON.stringify({ text: "Hello" })];
    assert.equal(await status(list), 200);
    assert.equal(await status(list, { origin: link.origin }), 200);
    for (const authorization of ["", "Bearer ", `Bearer ${"0".repeat(32)}`]) {
      assert.equal(await status(list, { authorization }, prompt), 401);
    }
    for (const headers of [{ host: `other.example:${link.port}` }, { origin: "http://other.example" }, { origin: "null" }]) {
      assert.deepEqual([await status("/", headers), await status(list, headers, prompt)], [403, 403]);
    }
    assert.equal(await status(list, {}, JSON.stringify({ text: "x".repeat(256 << 10) })), 413);
    assert.equal(await status(list, {}, "{"), 400);
    assert.equal(await status(`${list}/${env.THREAD_ELSEWHERE}/turns`), 404);
    assert.equal(await status(`${list}/nonsense/turns`), 404);

    const id = JSON.parse((await (await request(list, {}, prompt)).toArray()).join(""));
    assert.equal(await status(`${list}/${id}/requests/0`, {}, '{"decision": "allow"}'), 409);
    assert.equal(await status(`${list}/${id}/events`, { "last-event-id": "nonsense" }), 400);
    const streams: http.IncomingMessage[] = [];
    while (streams.length < 65) streams.push(await request(`${list}/${id}/events`));
    assert.deepEqual(streams.map((stream) => stream.destroy().statusCode), [...Array(64).fill(200), 429]);
    await stopServer();
  },

  async fake() {
    const tab = await openTab(await startServer());
    await tab.getByText("the answers are scripted").waitFor();
    await say(tab, "Remember the milk");
    await press(tab, "Allow");
    await tab.locator(".changes").getByText("+Remember the milk").waitFor();
    await press(tab, "Undo");
    await tab.locator(".turn").waitFor({ state: "detached" });
    await stopServer();
  },

  async screenshot() {
    const tab = await openTab(await startServer());
    await say(tab, "Explain this project");
    await sees(tab, "It parses numbers.");
    await tab.getByText("New conversation").click();
    await say(tab, "Why are negative numbers refused? Fix it.");
    await sees(tab, "Changed parse.rs");
    await say(tab, "Install it, so that I can try it.");
    await reaches(tab, "waiting");
    await tab.screenshot({ path: path.join(import.meta.dirname, "../../../docs/web.png") });
    await press(tab, "Deny");
    await stopServer();
  },
};

try {
  await scenarios[process.argv[2]]();
  assert.deepEqual(complaints, []);
} catch (error) {
  for (const tab of context?.pages() ?? []) console.error("The page shows:\n", await tab.innerText("body"));
  console.error(complaints);
  throw error;
} finally {
  server?.kill("SIGKILL");
  await browser?.close();
}
