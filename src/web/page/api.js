// The server's API, and the shapes that it speaks in.

/**
 * @typedef {{path: string, start_line: number, end_line: number, page?: number, cell?: number,
 *   slide?: number, sheet?: string, row?: number}} Place
 * @typedef {Place & {title: string, snippet: string[]}} Hit
 * @typedef {Place & {id: number, quote: string}} Citation
 * @typedef {{type: "answer" | "error", status: string, mode: string, confidence?: string, html: string,
 *   citations: Citation[], rejected: {text: string, reason: string}[], nearest?: Hit[],
 *   unchecked?: string[], warnings?: string[], error?: string,
 *   note?: string, cost?: number, usage: {input_tokens: number, output_tokens: number}}} Answer
 * @typedef {Answer | {type: "text", html: string} | {type: "reasoning" | "notice", text: string}
 *   | {type: "tool_call", id: string, name: string, arguments: unknown}
 *   | {type: "tool_result", id: string, is_error: boolean, text: string}
 *   | {type: "error", error: string}} AskEvent
 * @typedef {{level: number, text: string, slug: string, line: number}} Heading
 * @typedef {{line: number, page?: number, cell?: number, slide?: number, sheet?: string}} Division
 * @typedef {{path: string, revision: string, is_code: boolean, is_extracted: boolean, line_count: number,
 *   first_line: number, lines: string[], html: string | null, outline: Heading[], divisions: Division[]}} Doc
 * @typedef {{workspace: string, llm: string | null, files?: number, listing?: string, revision?: string,
 *   error: string | null, progress: {task: string, done: number, total: number} | null,
 *   warnings: string[]}} IndexState
 */

const token = new URLSearchParams(location.search).get("token") ?? "";

/** @param {string} url @param {RequestInit} options */
async function request(url, options) {
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  const response = await fetch(url, { ...options, headers }).catch((error) => {
    throw options.signal?.aborted ? error : new Error("kb cannot be reached; is it still running?");
  });
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

/** @param {string} name @param {Record<string, string>} [parameters] @param {AbortSignal} [signal] */
export async function get(name, parameters, signal) {
  return (await request(`/api/${name}?${new URLSearchParams(parameters)}`, { signal })).json();
}

/**
 * @param {{question: string, conversation: string, tools: boolean}} question @param {AbortSignal} signal
 * @returns {AsyncGenerator<AskEvent>}
 */
export async function* ask(question, signal) {
  const response = await request("/api/ask", { method: "POST", body: JSON.stringify(question), signal });
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let read = await reader?.read(); read && !read.done; read = await reader?.read()) {
    const lines = (unfinished + read.value).split("\n");
    unfinished = lines.pop() ?? "";
    for (const line of lines) if (line.startsWith("data:")) yield JSON.parse(line.slice(5));
  }
}

/** @param {(state: IndexState) => void} onState @param {() => void} onLoss */
export function follow(onState, onLoss) {
  /** @type {EventSource | undefined} */
  let source;
  const listen = () => {
    source = new EventSource(`/api/events?${new URLSearchParams({ token })}`);
    source.onmessage = (message) => onState(JSON.parse(message.data));
    source.onerror = onLoss;
  };
  listen();
  // A browser allows six connections to a server, so hidden tabs give theirs up.
  document.addEventListener("visibilitychange", () => {
    source?.close();
    if (!document.hidden) listen();
  });
}
