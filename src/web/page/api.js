// The server's API, and the shapes that it speaks in.

import { t } from "./words.js";

/**
 * @typedef {{path: string, collection?: string, start_line: number, end_line: number, page?: number,
 *   cell?: number, slide?: number, sheet?: string, row?: number}} Place
 * @typedef {{number: number, time: string, commit?: string}} Edition
 * @typedef {Place & {title: string, text: string, snippet?: string[], date?: string, snapshot?: Edition}} Hit
 * @typedef {Place & {id: number, quote: string}} Citation
 * @typedef {{question: string, status: string, mode?: string, confidence?: string, html: string,
 *   citations: Citation[], rejected?: {text: string, reason: string}[], nearest?: Hit[], unchecked?: string[],
 *   missing?: string[], skipped?: {path: string, reason: string}[], segments?: {kind: string}[],
 *   warnings?: string[], error?: string, note?: string, cost?: number, snapshots?: Record<string, Edition>,
 *   usage?: {input_tokens: number, output_tokens: number}}} Answer
 * @typedef {(Answer & {type: "answer" | "error"}) | {type: "error", error: string}
 *   | {type: "conversation", id: string} | {type: "text", html: string}
 *   | {type: "reasoning" | "notice", text: string}
 *   | {type: "tool_call", id: string, name: string, arguments: unknown}
 *   | {type: "tool_result", id: string, is_error: boolean, text: string}} AskEvent
 * @typedef {{text: string, status: "supported" | "unsupported" | "contradicted", reason: string,
 *   citations: Citation[]}} Claim
 * @typedef {{level: number, text: string, slug: string, line: number}} Heading
 * @typedef {{line: number, page?: number, cell?: number, slide?: number, sheet?: string}} Division
 * @typedef {{start_line: number, end_line: number, opening: string, words: string[], best_line: number}} Marked
 * @typedef {{path: string, revision: string, is_code: boolean, is_extracted: boolean, line_count: number,
 *   first_line: number, lines: string[], html: string | null, outline: Heading[], divisions: Division[],
 *   marked: Marked | null, original: string | null, snapshot: Edition | null, warnings: string[]}} Doc
 * @typedef {{workspace: string, llm: string | null, collections: string[], is_unindexed: boolean, files?: number,
 *   chunks?: number, embedded?: number, listing?: string, revision?: string, images: number, error: string | null,
 *   progress: {task: string, done: number, total: number} | null, warnings: string[],
 *   snapshots: Record<string, Edition>}} IndexState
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
  const { error } = await response.json().catch(() => ({}));
  throw new Refusal(response.status, error ?? t("The request failed (HTTP {status}).", { status: response.status }));
}

/** @param {string} name @param {Parameters} [parameters] @param {AbortSignal} [signal] */
export async function get(name, parameters = {}, signal) {
  return (await request(name, parameters, { signal })).json();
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
    for (const line of lines) if (line.startsWith("data:")) yield JSON.parse(line.slice(5));
  }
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
