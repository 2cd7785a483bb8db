// Shows one conversation: its stored turns, and over them the events of the session's log.

/** @import { Diff, Event, Failure, Item, Outcome, Request, Ruling, StoredTurn } from "./types.js" */
import { changesView, element, itemView, requestView, textOf } from "./views.js";

const RETRY_MS = 2000;
const SETTLE_MS = 30;
/** How many of the latest stored turns have their changes fetched. */
const DIFFS_SHOWN = 10;
/** @param {string} id */
const $ = (id) => document.getElementById(id);
const promptField = document.querySelector("textarea");
const sendButton = /** @type {HTMLButtonElement} */ ($("send"));

/** The server's reason for not doing what was asked. */
class Refusal extends Error {
  /** @param {string} message @param {number} status */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

let folder = "";
/**
 * `null` until the first message of a new conversation has been sent.
 * @type {Conversation | null}
 */
let shown = null;

/** @param {string} path @param {object} [body] */
async function api(path, body) {
  const headers = { authorization: `Bearer ${localStorage.token}`, "content-type": "application/json" };
  const response = await fetch(`api/conversations${path}`, { headers, method: body ? "POST" : "GET", body: JSON.stringify(body) });
  const text = await response.text();
  if (!response.ok) throw new Refusal(text, response.status);
  return text && JSON.parse(text);
}

/**
 * Does what the user asked for, and shows why if it fails.
 * @param {() => unknown} action
 */
async function attempt(action) {
  try {
    $("problem").hidden = true;
    await action();
  } catch (error) {
    report(error);
  }
}

/** @param {unknown} error */
function report(error) {
  $("problem").textContent = error instanceof Refusal ? error.message : `The server can't be reached (${error}).`;
  $("problem").hidden = false;
}

class Turn {
  view = element("article.turn");
  /** @type {Map<string, { view: HTMLElement, isComplete: boolean }>} */
  items = new Map();
  /** Whether the log has shown it from its start. */
  isWhole = false;

  /** @param {Item} item @param {boolean} isComplete */
  put(item, isComplete) {
    const [old, view] = [this.items.get(item.id), itemView(item, folder)];
    if (old?.isComplete && !isComplete) return;
    if (old) old.view.replaceWith(view);
    else this.view.append(view);
    this.items.set(item.id, { view, isComplete });
  }

  /** @param {{ itemId: string, text: string }} piece */
  stream({ itemId, text }) {
    const item = this.items.get(itemId);
    if (item && !item.isComplete) (item.view.querySelector("pre") ?? item.view).append(text);
  }

  /** @param {string} text @param {boolean} [isBad] */
  note(text, isBad) {
    this.view.append(element(isBad ? "div.note.bad" : "div.note", text));
  }
}

class Conversation {
  view = element("div");
  /** @type {Map<string, Turn>} */
  turns = new Map();
  /**
   * The turn that events are about.
   * @type {Turn | null}
   */
  live = null;
  /** @type {Map<string, Element>} */
  requests = new Map();
  areRequestsDue = false;
  /**
   * By turn, as promises. A turn that is drawn again needs no second fetch.
   * @type {Map<string, Promise<Diff | null>>}
   */
  diffs = new Map();
  usage = "";
  isOnline = false;
  work = Promise.resolve();

  /** @param {string} id */
  constructor(id) {
    this.id = id;
    this.connect();
  }

  /** @param {string} path @param {object} [body] */
  api(path, body) {
    return api(`/${encodeURIComponent(this.id)}${path}`, body);
  }

  /**
   * Runs the steps one after another, so that no event overtakes a fetch.
   * @param {() => unknown} step
   */
  queue(step) {
    this.work = this.work.then(() => this === shown && step()).catch(report).then(refresh);
  }

  connect() {
    this.queue(async () => {
      try {
        await this.startOver();
      } catch (error) {
        if (!(error instanceof Refusal && error.status < 429)) setTimeout(() => this.connect(), RETRY_MS);
        throw error;
      }
      if (this === shown) this.listen();
    });
  }

  listen() {
    this.source = new EventSource(`api/conversations/${encodeURIComponent(this.id)}/events?token=${localStorage.token}`);
    this.source.onmessage = (message) => this.queue(() => this.apply(JSON.parse(message.data)));
    this.source.onopen = () => this.queue(() => (this.isOnline = $("problem").hidden = true));
    // The browser reconnects by itself, with `Last-Event-ID`, unless the server has refused it.
    this.source.onerror = () => {
      this.queue(() => (this.isOnline = false));
      if (this.source.readyState === EventSource.CLOSED) setTimeout(() => this.connect(), RETRY_MS);
    };
  }

  /** @returns {Promise<StoredTurn[]>} */
  storedTurns() {
    return this.api("/turns");
  }

  /** Shows what Codex has stored, in place of all else. */
  async startOver() {
    const stored = await this.storedTurns();
    this.view.replaceChildren();
    this.turns.clear();
    this.diffs.clear();
    this.live = null;
    stored.forEach((turn, nth) => this.showStored(turn, nth >= stored.length - DIFFS_SHOWN));
    await this.showRequests();
  }

  /** @param {StoredTurn} stored @param {boolean} withChanges */
  showStored({ id, items, status, error }, withChanges) {
    const turn = this.begin(id);
    items.forEach((item) => turn.put(item, item.status !== "inProgress"));
    if (status !== "inProgress") this.end(status, error, withChanges && id);
  }

  /**
   * Adds a turn, or empties it if it is there.
   * @param {string} id
   */
  begin(id) {
    const [old, turn] = [this.turns.get(id), new Turn()];
    if (old) old.view.replaceWith(turn.view);
    else this.view.append(turn.view);
    this.turns.set(id, turn);
    return (this.live = turn);
  }

  /** @param {string} status @param {Failure | undefined} error @param {string | false} idForChanges */
  end(status, error, idForChanges) {
    const turn = this.live;
    this.live = null;
    if (status !== "completed") turn.note(error?.message ?? `The run was ${status}.`, status === "failed");
    if (idForChanges) this.showChanges(turn, idForChanges).then(refresh, report);
  }

  /** @param {Turn} turn @param {string} id */
  async showChanges(turn, id) {
    // A turn that was undone, or that ran in the Codex CLI, has no checkpoint.
    /** @param {Refusal} error */
    const unlessMissing = (error) => ([400, 404].includes(error.status) ? null : Promise.reject(error));
    if (!this.diffs.has(id)) this.diffs.set(id, this.api(`/turns/${id}/diff`).catch(unlessMissing));
    const diff = await this.diffs.get(id);
    if (!diff?.files.length && !diff?.unrecorded.length) return;
    const isAgreed = () => !turn.view.nextSibling || confirm("This also takes back every later turn.");
    turn.view.append(changesView(diff, () => attempt(() => isAgreed() && this.api(`/turns/${id}/undo`, {}))));
  }

  async showRequests() {
    /** @type {Request[]} */
    const pending = await this.api("/requests");
    /** @param {Request} request */
    const viewOf = (request) =>
      this.requests.get(request.id) ?? requestView(request, (answer) => attempt(() => this.api(`/requests/${request.id}`, answer)));
    this.requests = new Map(pending.map((request) => [request.id, viewOf(request)]));
  }

  /** Fetches them once for all the events that have come so far, which may be a whole log. */
  showRequestsSoon() {
    if (this.areRequestsDue) return;
    this.areRequestsDue = true;
    setTimeout(() => {
      this.queue(() => {
        this.areRequestsDue = false;
        return this.showRequests();
      });
    }, SETTLE_MS);
  }

  async dropUndoneTurns() {
    const kept = new Set((await this.storedTurns()).map((turn) => turn.id));
    for (const [id, turn] of this.turns) {
      if (kept.has(id)) continue;
      turn.view.remove();
      this.turns.delete(id);
    }
  }

  /** @param {Outcome} outcome */
  async finish({ turnId, status, error }) {
    if (this.live?.isWhole) return this.end(status, error, turnId);
    // The log began in the middle of this turn, and the history has all of it.
    const stored = (await this.storedTurns()).find((turn) => turn.id === turnId);
    this.live = null;
    if (stored) this.showStored(stored, true);
  }

  /** @param {Event} event @returns {unknown} */
  apply({ type, data }) {
    const turn = this.live;
    switch (type) {
      case "missed":
        return this.startOver();
      case "started":
        return (this.begin(data.turnId).isWhole = true);
      case "itemStarted":
        return turn?.put(data, false);
      case "itemCompleted":
        // A command in the background may complete after its turn.
        return (this.turnWith(data.id) ?? turn)?.put(data, true);
      case "text":
      case "planText":
      case "reasoning":
      case "commandOutput":
        return this.turnWith(data.itemId)?.stream(data);
      case "abandoned":
        return turn?.items.get(data.itemId)?.view.remove();
      case "usage":
        return (this.usage = `${data.session.totalTokens.toLocaleString()} tokens`);
      case "warning":
        return turn?.note(data);
      case "retrying":
        return turn?.note(`Trying again: ${data.message}`);
      case "steerLost":
        return turn?.note(`The run ended before Codex read this: ${textOf(data)}`, true);
      case "decided":
        turn?.note(verdict(data.ruling));
        return this.showRequestsSoon();
      case "parked":
      case "withdrawn":
        return this.showRequestsSoon();
      case "agent":
        return ["parked", "decided", "withdrawn"].includes(data.event.type) && this.apply(data.event);
      case "notification":
        return data.method === "thread/reverted" && this.dropUndoneTurns();
      case "finished":
        if (!$("conversations").querySelector("[aria-current=true]")) showList();
        return this.finish(data);
    }
  }

  /** @param {string} itemId */
  turnWith(itemId) {
    if (this.live?.items.has(itemId)) return this.live;
    return [...this.turns.values()].findLast((turn) => turn.isWhole && turn.items.has(itemId));
  }
}

/** @param {Ruling} ruling */
function verdict({ decision, by, reason, message }) {
  const done = decision === "deny" || decision === "cancel" ? "Denied" : typeof decision === "object" ? "Answered" : "Allowed";
  const why = message ?? reason;
  return `${done}${by ? ` by ${by}` : ""}${why ? `: ${why}` : ""}`;
}

let isRefreshDue = false;
let isAtEnd = true;

/** Brings what surrounds the turns up to date, at most once a frame. */
function refresh() {
  if (isRefreshDue) return;
  isRefreshDue = true;
  requestAnimationFrame(() => {
    isRefreshDue = false;
    const [isWorking, cards] = [Boolean(shown?.live), [...(shown?.requests.values() ?? [])]];
    let [state, words] = isWorking ? ["working", "Working"] : ["ready", "Ready"];
    if (cards.length) [state, words] = ["waiting", "Waiting for your answer"];
    if (shown && !shown.isOnline) [state, words] = ["offline", "Connecting"];
    $("status").dataset.state = state;
    $("status").textContent = words;
    $("usage").textContent = shown?.usage ?? "";
    $("stop").hidden = !isWorking;
    sendButton.textContent = isWorking ? "Steer" : "Send";
    promptField.placeholder = isWorking ? "Add something while Codex works" : "Ask Codex";
    // A card that stays is not moved, so that it keeps the focus.
    [...$("requests").children].filter((card) => !cards.includes(card)).forEach((card) => card.remove());
    $("requests").append(...cards.filter((card) => !card.isConnected));
    if (isAtEnd) $("scroller").scrollTop = $("scroller").scrollHeight;
  });
}

async function showList() {
  const listed = await api("").catch(report);
  if (!listed) return;
  folder = $("folder").title = listed.folder;
  $("folder").textContent = folder.split(/[\\/]/).at(-1);
  $("fake").hidden = !listed.isFake;
  /** @param {{ id: string, title: string }} listed */
  const link = ({ id, title }) => Object.assign(element("a", title || "Untitled"), { href: `#${id}`, ariaCurrent: id === shown?.id });
  $("conversations").replaceChildren(...listed.conversations.map(link));
}

/** The address ends in a conversation's id, or at first in the token, which then leaves it. */
async function navigate() {
  if (location.hash.startsWith("#token=")) {
    localStorage.token = location.hash.slice("#token=".length);
    history.replaceState(null, "", "/");
  }
  shown?.source?.close();
  const id = location.hash.slice(1);
  shown = id ? new Conversation(id) : null;
  $("turns").replaceChildren(...(shown ? [shown.view] : []));
  $("problem").hidden = isAtEnd = true;
  refresh();
  await showList();
}

async function send() {
  const prompt = { text: promptField.value };
  if (shown) await shown.api(shown.live ? "/steer" : "/turns", prompt);
  else location.hash = await api("", prompt);
  if (promptField.value === prompt.text) promptField.value = "";
  isAtEnd = true;
}

$("composer").onsubmit = async (submit) => {
  submit.preventDefault();
  sendButton.disabled = true;
  await attempt(send);
  sendButton.disabled = false;
};
promptField.onkeydown = (key) => {
  if (key.key !== "Enter" || key.shiftKey || key.isComposing) return;
  key.preventDefault();
  sendButton.click();
};
$("stop").onclick = () => attempt(() => shown.api("/interrupt", {}));
let lastTop = 0;
$("scroller").onscroll = () => {
  const target = $("scroller");
  // Only scrolling up leaves the end. New text also moves the end away.
  isAtEnd = target.scrollHeight - target.scrollTop - target.clientHeight < 40 || (isAtEnd && target.scrollTop >= lastTop);
  lastTop = target.scrollTop;
};
onhashchange = navigate;
navigate();
