// One question and its answer, drawn as the events arrive.

import { linkMarkers, sourceList } from "./citation.js";
import { button, callout, caution, footnote, fromServer, icon, languageOf, make, message } from "./dom.js";
import { describeEditions } from "./edition.js";
import { hitLink } from "./hit.js";
import { t } from "./words.js";

/** @import {Answer, AskEvent} from "./api.js" */

export class Turn {
  #steps = make("div", { class: "steps" });
  #text = make("div");
  #ending = make("p", { class: "working" }, t("Working…"));
  /** @type {Map<string, HTMLDetailsElement>} */
  #calls = new Map();
  /** @type {HTMLElement | undefined} */
  #reasoning;
  /** @type {Map<string, HTMLElement>} */
  #notices = new Map();
  #hasModel;
  #retry;
  isOver = false;

  /** @param {string} question @param {boolean} hasModel @param {(turn: Turn) => void} onRetry */
  constructor(question, hasModel, onRetry) {
    this.question = question;
    this.#hasModel = hasModel;
    this.#retry = button(t("Try again"), () => onRetry(this), "retry");
    const asked = make("p", { class: "question", lang: languageOf(question) }, question);
    this.element = make("article", { "aria-busy": true }, asked, this.#steps, this.#text, this.#ending);
  }

  /** @param {AskEvent} event */
  show(event) {
    if (event.type === "reasoning") {
      this.#reasoning ??= this.#step(t("Thinking"), "").appendChild(make("pre", { tabindex: 0 }));
      this.#reasoning.append(event.text);
    } else if (event.type === "text") {
      this.#text.replaceChildren(prose(event.html, []));
    } else if (event.type === "tool_call") {
      this.#steps.append(...this.#text.children);
      this.#reasoning = undefined;
      const values = Object.values(Object(event.arguments)).filter((value) => typeof value === "string");
      this.#calls.set(event.id, this.#step(event.name, values.join(" ")));
    } else if (event.type === "tool_result") {
      this.#calls.get(event.id)?.append(make("pre", { tabindex: 0 }, event.text));
      this.#calls.get(event.id)?.classList.toggle("failed", event.is_error);
    } else if (event.type === "notice") {
      this.#notices.set(event.text, this.#steps.appendChild(caution(event.text)));
    } else if ("citations" in event) {
      this.answer(event);
    } else if (event.type === "error") {
      this.fail(event.error);
    }
  }

  /** Ends the turn without an answer. Without a cause, it was stopped. @param {string} [cause] */
  fail(cause) {
    const incomplete = this.#text.hasChildNodes() && make("p", {}, t("The text above is incomplete."));
    this.#text.className = "incomplete";
    this.#end(
      cause
        ? callout("error", t("No answer"), make("p", {}, message(cause)), incomplete, this.#retry)
        : callout("neutral", t("Stopped"), incomplete, this.#retry),
    );
  }

  /** @param {string} name @param {string} subject */
  #step(name, subject) {
    const summary = make("summary", {}, icon("chevron"), make("b", {}, name), make("span", {}, subject));
    return this.#steps.appendChild(make("details", {}, summary));
  }

  /** @param {Answer} answer */
  answer(answer) {
    const { html, citations, rejected = [], warnings = [], note, error, usage, cost } = answer;
    const doubt = doubtAbout(answer);
    this.#text.replaceChildren(...(doubt ? [caution(doubt)] : []), prose(html, citations));
    for (const warning of warnings) this.#notices.get(warning)?.remove();

    const faults = rejected.map(({ text, reason }) =>
      make("p", {}, make("s", {}, message(text)), make("small", {}, message(reason))),
    );
    const facts = [
      standing(answer),
      usage?.input_tokens &&
        t("{count} {token|tokens} in, {output} out", { count: usage.input_tokens, output: usage.output_tokens }),
      cost !== undefined && t("cost {cost}", { cost: cost.toFixed(4) }),
    ];
    this.#end(
      ...gapsIn(answer).map(caution),
      sourceList(citations),
      answer.status !== "answered" && this.#refusal(answer),
      faults.length > 0 &&
        callout("warning", t("{count} {claim|claims} failed the check", { count: faults.length }), ...faults),
      error && callout("error", t("The model failed"), make("p", {}, message(error)), this.#retry),
      ...warnings.map(caution),
      !error && note && footnote(t("Note: {note}.", { note })),
      ...describeEditions(answer.snapshots).map(footnote),
      doubt && this.#hint(),
      make(
        "p",
        { class: "facts" },
        citations.length > 0 && Boolean(facts[0]) && !doubt && icon("check"),
        facts.filter(Boolean).join(" · "),
      ),
    );
  }

  /** @param {Answer} answer */
  #refusal(answer) {
    const nearest = (answer.nearest ?? []).map((hit) => hitLink(hit, answer.question));
    const lead = nearest.length > 0 && make("p", {}, t("These passages come nearest:"));
    const unread = (answer.skipped ?? []).map((file) =>
      make("p", {}, t("The answer may be in {path}, which {reason}.", file)),
    );
    return callout(
      "neutral",
      refusalOf(answer),
      lead,
      ...nearest,
      ...unread,
      answer.status === "step_limit" && this.#retry,
    );
  }

  /** How to get more than quotes. A conversation says it once. */
  #hint() {
    const isNeedless = this.#hasModel || this.element.parentElement?.querySelector(".llm-hint");
    const hint = message(t("A language model can write the answer: start kb with `--llm`."));
    return !isNeedless && make("p", { class: "facts llm-hint" }, hint);
  }

  /** @param {import("./dom.js").Child[]} parts */
  #end(...parts) {
    this.isOver = true;
    this.element.ariaBusy = "false";
    this.#ending.replaceWith(make("footer", {}, ...parts));
  }
}

/** @param {string} html @param {import("./api.js").Citation[]} citations */
function prose(html, citations) {
  const text = fromServer("prose", html);
  text.lang = languageOf(text.textContent ?? "");
  linkMarkers(text, citations);
  return text;
}

/** @param {Answer} answer */
export function doubtAbout({ confidence, mode }) {
  return confidence === "low" && mode === "quoted" && t("kb is not sure that these quotes answer the question.");
}

/** @param {Answer} answer */
export function gapsIn({ missing = [] }) {
  return missing.map((part) => t("Nothing found for: {part}", { part }));
}

/** @param {Answer} answer */
export function refusalOf({ status, note }) {
  if (status === "step_limit") return t("The model ran out of steps");
  return note ? t("No answer") : t("The files do not answer this");
}

/** How far an answer can be trusted. @param {Answer} answer */
function standing({ mode, citations, unchecked = [], segments = [] }) {
  // The first release saved answers without their mode.
  if (!mode) return false;
  if (!citations.length) return unchecked.length > 0 && t("Not checked against the files");
  if (mode === "quoted") return t("Quoted from the files");
  const hasMarks = unchecked.length > 0 || segments.some(({ kind }) => kind === "inferred");
  return hasMarks ? t("Checked against the files, except where marked") : t("Checked against the files");
}
