// The server's API, and the shapes that it speaks in.

import { noteTemplates, t, told } from "./words.js";

/**
 * @typedef {Record<string, import("./words.js").Template>} Messages
 * @typedef {{path: string, collection?: string | null, start_line: number, end_line: number, page?: number,
 *   cell?: number, slide?: number, sheet?: string, row?: number, message?: number, attachment?: string,
 *   time?: string, recognised?: boolean}} Place
 * @typedef {{number: number, time: string, commit?: string}} Edition
 * @typedef {Place & {title: string, text: string, snippet?: string[], date?: string, snapshot?: Edition}} Hit
 * @typedef {Place & {id: number, quote: string, title?: string, date?: string, anchor?: string,
 *   revision?: string}} Citation
 * @typedef {{citations: Citation[], bearings?: {anchors: Record<string, string>,
 *   revisions: Record<string, string>}}} Cited
 * @typedef {{sql: string, rows: number, of: number, citations: number[], lines?: Place[]}} Computed
 * @typedef {{name: string, arguments: unknown}} Call
 * @typedef {{text: string, is_error: boolean}} Result
 * @typedef {Cited & {question: string, status: string, mode?: string, confidence?: string, html: string,
 *   rejected?: {text: string, reason: string}[], nearest?: Hit[], unchecked?: string[], missing?: string[],
 *   skipped?: {path: string, reason: string}[], segments?: {kind: string}[], conflicts?: number[][],
 *   computed?: Computed[], steps?: (Call & Result)[], warnings?: string[], error?: string, note?: string,
 *   cost?: number, snapshots?: Record<string, Edition>, messages?: Messages,
 *   usage?: {input_tokens: number, output_tokens: number}}} Answer
 * @typedef {(Answer & {type: "answer" | "error"}) | {type: "error", error: string}
 *   | {type: "conversation", id: string} | {type: "text", html: string} | {type: "restart"}
 *   | {type: "reasoning" | "notice", text: string}
 *   | (Call & {type: "tool_call", id: string}) | (Result & {type: "tool_result", id: string})} AskEvent
 * @typedef {Cited & {text: string, status: "supported" | "unchecked" | "unsupported" | "contradicted",
 *   reason: string}} Claim
 * @typedef {{level: number, text: string, slug: string, line: number}} Heading
 * @typedef {Omit<Place, "path" | "start_line" | "end_line"> & {line: number}} Division
 * @typedef {{number: number, start_line: number, end_line: number, is_header: boolean, cells: string[]}} Row
 * @typedef {{name: string, rows: Row[]}} Sheet
 * @typedef {{name: string, address: string}} Correspondent
 * @typedef {Record<"from" | "to" | "cc" | "bcc", Correspondent[]> & {subject: string, date: string | null,
 *   attachments: string[]}} Envelope
 * @typedef {{label: "history" | "forwarded" | {message?: Envelope, attachment?: string, card?: string},
 *   start_line: number, body_line: number, html: string, sheets: Sheet[]}} Enclosure
 * @typedef {{line: number, picture: string, regions: number[][]}} Scan
 * @typedef {{start_line: number, end_line: number, opening: string, anchor: string | null, words: string[],
 *   best_line: number}} Marked
 * @typedef {{path: string, revision: string, is_code: boolean, is_extracted: boolean, line_count: number,
 *   first_line: number, lines: string[], html: string | null, sheets: Sheet[], enclosures: Enclosure[], scans: Scan[],
 *   outline: Heading[], divisions: Division[], marked: Marked | null, original: string | null,
 *   snapshot: Edition | null, warnings: string[]}} Doc
 * @typedef {{task: string, done: number, total: number}} Progress
 * @typedef {{workspace: string, llm: string | null, collections: string[], own_name: string | null,
 *   usual_names: string[], is_unindexed: boolean, files?: number, chunks?: number, embedded?: number,
 *   listing?: string, revision?: string, images: number, error: string | null, progress: Progress | null,
 *   warnings: string[], snapshots: Record<string, Edition>}} IndexState
 * @typedef {{path: string, detail: string, is_unexpected: boolean}} Skipped
 * @typedef {{collection: string | null, skipped: {count: number, skipped: Skipped[], messages: Messages},
 *   status: {workspace: string, sources: string[], model: string | null, index_bytes: number}}} Index
 * @typedef {Record<string, string | number | undefined>} Parameters
 */

const RECONNECT_AFTER_MS = 1000;

/** The token that came with the address. Once kb has accepted it, the browser keeps it for later visits. */
let offered = new URLSearchParams(location.search).get("token");
history.replaceState(history.state, "", `/${location.hash}`);

export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {string} name @param {Parameters} parameters @param {RequestInit} options @returns {Promise<Response>} */
async function request(name, parameters, options) {
  const query = new URLSearchParams();
  for (const [key, value] of Object.entries(parameters)) if (value) query.set(key, String(value));
  const given = offered;
  const authorization = `Bearer ${encodeURIComponent(given ?? localStorage.getItem("token") ?? "")}`;
  const headers = { authorization, "content-type": "application/json" };
  const response = await fetch(`/api/${name}?${query}`, { ...options, headers }).catch((error) => {
    throw options.signal?.aborted ? error : new Error(t("kb cannot be reached. Is it still running?"));
  });
  if (given) {
    offered = null;
    if (response.status === 401) return request(name, parameters, options);
    localStorage.setItem("token", given);
  }
  if (response.ok) return response;
  // A proxy or a tunnel that stands in between fails with a page of its own.
  const { error } = noted(await response.json().catch(() => ({})));
  const { status } = response;
  throw new Refusal(status, error ? told(error) : t("The request failed (HTTP {status}).", { status }));
}

/** A reply, whose messages can now be told. @param {any} reply */
function noted(reply) {
  noteTemplates(reply.messages);
  return reply;
}

/** @param {string} name @param {Parameters} [parameters] @param {AbortSignal} [signal] */
export async function get(name, parameters = {}, signal) {
  return noted(await (await request(name, parameters, { signal })).json());
}

/** @param {string} id @returns {Promise<(Answer & {markdown: string})[]>} */
export async function savedTurns(id) {
  return (await get(`conversations/${encodeURIComponent(id)}`)).turns.map(noted);
}

/** @param {"POST" | "DELETE"} method @param {string} name */
export async function act(method, name) {
  await request(name, {}, { method });
}

/**
 * Server-sent events. A request with a body is posted.
 * @param {string} name @param {Parameters} parameters @param {object | null} body @param {AbortSignal} signal
 */
export async function* events(name, parameters, body, signal) {
  const response = await request(name, parameters, {
    signal,
    ...(body && { method: "POST", body: JSON.stringify(body) }),
  });
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  const next = () =>
    reader?.read().catch((error) => {
      throw signal.aborted ? error : new Error(t("The connection to kb broke off."));
    });
  let unfinished = "";
  for (let read = await next(); read && !read.done; read = await next()) {
    const lines = (unfinished + read.value).split("\n");
    unfinished = lines.pop() ?? "";
    for (const line of lines) if (line.startsWith("data:")) yield noted(JSON.parse(line.slice(5)));
  }
}

/** The state of what kb was started with. @returns {Promise<IndexState | undefined>} */
export async function usualState() {
  const once = new AbortController();
  const first = await events("events", {}, null, once.signal).next();
  once.abort();
  return first.value;
}

/**
 * Follows the state of the index until the signal, across restarts of kb.
 * @param {Parameters} parameters @param {AbortSignal} signal
 * @param {(state: IndexState) => void} onState @param {(cause: unknown) => void} onLoss
 */
export async function follow(parameters, signal, onState, onLoss) {
  while (!signal.aborted) {
    let cause;
    try {
      for await (const state of events("events", parameters, null, signal)) onState(state);
    } catch (error) {
      cause = error;
    }
    if (!signal.aborted) onLoss(cause);
    await new Promise((resolve) => setTimeout(resolve, RECONNECT_AFTER_MS));
  }
}
