// Makes the page's elements. Whatever Codex says goes in as a text node, and is never parsed as markup.

/** @import { Answer, Change, Diff, Input, Item, Request } from "./types.js" */

/**
 * `kind` is a tag with any classes, as in "p.note.bad". A child that is a string becomes text.
 * @param {string} kind @param {...(Node | string)} children
 */
export function element(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  made.append(...children);
  return made;
}

const MAX_LINES = 2000;
/** @type {Record<string, string>} */
const SIGNS = { "+": "added", "-": "removed" };

/** @param {string} kind @param {string} label @param {() => Promise<void>} action */
function button(kind, label, action) {
  const made = Object.assign(element(kind, label), { type: "button", disabled: false });
  made.onclick = (click) => {
    click.preventDefault();
    made.disabled = true;
    action().finally(() => (made.disabled = false));
  };
  return made;
}

/**
 * Sets `code` and fenced blocks apart, and leaves the rest of Markdown as it was written.
 * @param {string} text
 */
function prose(text) {
  /** @param {string} part */
  const inline = (part) => part.split(/`([^`\n]+)`/).map((piece, nth) => (nth % 2 ? element("code", piece) : piece));
  const parts = text.split(/\n*^```.*$\n*/m);
  return parts.flatMap((part, nth) => (nth % 2 ? element("pre", part) : inline(part)));
}

/**
 * Gives each line the class that `kindOf` names. Past a length that would slow the page, the rest is plain.
 * @param {string} text @param {(line: string) => string | undefined} kindOf
 */
function coloured(text, kindOf) {
  const lines = text.split(/(?<=\n)/);
  const spans = lines.slice(0, MAX_LINES).map((line) => element(`span.${kindOf(line) ?? "plain"}`, line));
  return element("pre.lines", ...spans, lines.slice(MAX_LINES).join(""));
}

/** @param {string} text */
function diffLines(text) {
  /** @param {string} line */
  const isHeading = (line) => /^(diff |new file|deleted file|@@|\+\+\+ |--- )/.test(line);
  return coloured(text.replace(/^index .*\n/gm, ""), (line) => (isHeading(line) ? "heading" : SIGNS[line[0]]));
}

/** @param {Node} title @param {Node} state @param {Node} body @param {boolean} open */
function folded(title, state, body, open) {
  return Object.assign(element("details", element("summary", title, state), body), { open });
}

/** @param {Item} item */
function stateOf({ status, exitCode }) {
  const words = exitCode ? `exit ${exitCode}` : ({ inProgress: "in progress", completed: "done" }[status] ?? status);
  return element(status === "failed" || status === "declined" ? "small.bad" : "small", words ?? "");
}

/** @param {Input} input */
export const textOf = (input) => input.map((part) => part.text ?? `[${part.type}]`).join("\n");

/**
 * One item of a turn. Text that is streamed later goes at the end of its `pre`, if it is a command.
 * @param {Item} item @param {string} folder
 */
export function itemView(item, folder) {
  switch (item.type) {
    case "userMessage":
      return element("div.user", textOf(item.content));
    case "agentMessage":
    case "plan":
      return element("div.message", ...prose(item.text));
    case "reasoning":
      return element("div.note", (item.summary ?? []).join("\n"));
    case "commandExecution": {
      const line = item.command.match(/^\S*sh -l?c '([^']*)'$/)?.[1] ?? item.command;
      return folded(element("code", `$ ${line}`), stateOf(item), element("pre", item.aggregatedOutput ?? ""), true);
    }
    case "fileChange": {
      const names = item.changes.map(({ path }) => (path.startsWith(`${folder}/`) ? path.slice(folder.length + 1) : path));
      /** @param {Change} change */
      const isWholeFile = (change) => change.kind.type !== "update";
      const body = item.changes.map((change) => (isWholeFile(change) ? element("pre", change.diff) : diffLines(change.diff)));
      return folded(element("span", `Edit ${names.join(", ")}`), stateOf(item), element("div", ...body), false);
    }
    default: {
      const name = item.tool ?? item.query ?? item.type.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);
      return folded(element("span", name), stateOf(item), element("pre", JSON.stringify(item, null, 2)), false);
    }
  }
}

/**
 * All that a run changed in the folder.
 * @param {Diff} diff @param {() => Promise<void>} undo
 */
export function changesView({ files, unrecorded, patch }, undo) {
  /** @param {"added" | "removed"} key */
  const sum = (key) => files.reduce((total, file) => total + file[key], 0);
  const names = [...files.map((file) => file.path), ...unrecorded];
  const title = names.length > 3 ? `${names.length} files` : names.join(", ");
  const view = folded(element("b", `Changed ${title}`), element("small", `+${sum("added")} −${sum("removed")}`), diffLines(patch), true);
  view.firstElementChild.append(button("button", "Undo", undo));
  view.classList.add("changes");
  return view;
}

/**
 * A request that waits for a person. The details are shown whole, since the summary may be cut.
 * @param {Request} request @param {(answer: Answer) => Promise<void>} answer
 */
export function requestView({ summary, details, action }, answer) {
  const message = Object.assign(document.createElement("input"), { placeholder: "If you deny it, tell Codex why", ariaLabel: "Reason" });
  const fields = (action.questions ?? []).map((question) => {
    const input = Object.assign(document.createElement("input"), { type: question.isSecret ? "password" : "text" });
    return { id: question.id, input, label: element("label", question.question, input) };
  });
  const answers = () => ({ answers: Object.fromEntries(fields.map(({ id, input }) => [id, [input.value]])) });
  const grants = fields.length
    ? [button("button.primary", "Answer", () => answer({ decision: answers() }))]
    : [
        button("button", "Allow for this conversation", () => answer({ decision: "allowForSession" })),
        button("button.primary", "Allow", () => answer({ decision: "allow" })),
      ];
  const deny = button("button", "Deny", () => answer({ decision: "deny", message: message.value }));
  /** @param {string} line */
  const kindOf = (line) => (line.startsWith("│") ? action.patch && SIGNS[line[2]] : "heading");
  const body = coloured(details.replace(/^ {2}\| /gm, "│ "), kindOf);
  const footer = element("footer", message, deny, ...grants);
  return element("section.request", element("h2", `Codex asks to ${summary}`), body, ...fields.map((field) => field.label), footer);
}
