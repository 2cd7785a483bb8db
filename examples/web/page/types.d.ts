// The JSON that the server sends, as far as the page reads it. The browser never loads this file.

export type Input = { type: string; text?: string }[];
export type Change = { path: string; kind: { type: string }; diff: string };

/** Each `type` has only some of the other members. */
export interface Item {
  id: string;
  type: string;
  status?: string;
  content?: Input;
  text?: string;
  summary?: string[];
  command?: string;
  aggregatedOutput?: string;
  exitCode?: number;
  changes?: Change[];
  tool?: string;
  query?: string;
}

export type Failure = { message: string };
export type StoredTurn = { id: string; items: Item[]; status: string; error?: Failure };
export type Outcome = { turnId: string; status: string; error?: Failure };
export type Diff = { files: { path: string; added: number; removed: number }[]; unrecorded: string[]; patch: string };

export interface Request {
  id: string;
  summary: string;
  details: string;
  action: { patch?: unknown; questions?: { id: string; question: string; isSecret: boolean }[] };
}

export type Decision = "allow" | "allowForSession" | "deny" | "cancel" | { answers: Record<string, string[]> };
export type Answer = { decision: Decision; message?: string };
export type Ruling = Answer & { by?: string; reason?: string };

export type Event =
  | { type: "missed" | "parked" | "withdrawn"; data: unknown }
  | { type: "started"; data: { turnId: string } }
  | { type: "itemStarted" | "itemCompleted"; data: Item }
  | { type: "text" | "planText" | "reasoning" | "commandOutput"; data: { itemId: string; text: string } }
  | { type: "abandoned"; data: { itemId: string } }
  | { type: "usage"; data: { session: { totalTokens: number } } }
  | { type: "warning"; data: string }
  | { type: "retrying"; data: Failure }
  | { type: "steerLost"; data: Input }
  | { type: "decided"; data: { ruling: Ruling } }
  | { type: "agent"; data: { event: Event } }
  | { type: "notification"; data: { method: string } }
  | { type: "finished"; data: Outcome };
