// One question and its answer, drawn as the events arrive.

import { button, callout, caution, footnote, icon, languageOf, make, message } from "./dom.js";
import { describeEditions } from "./edition.js";
import { unfinished, withEvidence } from "./evidence.js";
import { hitLink } from "./hit.js";
import { addressOf } from "./route.js";
import { clearScope, describeScope } from "./scope.js";
import { searchFor } from "./search.js";
import { skippedLink } from "./skipped.js";
import { addResult, describeCall, step } from "./steps.js";
import { t, told } from "./words.js";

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
      this.#reasoning ??= this.#steps.appendChild(step(t("Thinking"), "")).appendChild(make("pre", { tabindex: 0 }));
      this.#reasoning.append(event.text);
    } else if (event.type === "text") {
      this.#text.replaceChildren(unfinished(event.html));
    } else if (event.type === "restart") {
      this.#text.replaceChildren();
    } else if (event.type === "tool_call") {
      this.#steps.append(...this.#text.children);
      this.#reasoning = undefined;
      this.#calls.set(event.id, this.#steps.appendChild(step(...describeCall(event))));
    } else if (event.type === "tool_result") {
      addResult(this.#calls.get(event.id), event);
    } else if (event.type === "notice") {
      this.#notices.set(event.text, this.#steps.appendChild(caution(told(event.text))));
    } else if ("citations" in event) {
      this.answer(event);
    } else if (event.type === "error") {
      this.fail(told(event.error));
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

  /** @param {Answer} answer */
  answer(answer) {
    const { citations, steps = [], rejected = [], warnings = [], note, error, usage, cost } = answer;
    const doubt = doubtAbout(answer);
    for (const call of steps) addResult(this.#steps.appendChild(step(...describeCall(call))), call);
    this.#text.replaceChildren(...(doubt ? [caution(doubt)] : []), withEvidence(answer));
    for (const warning of warnings) this.#notices.get(warning)?.remove();

    const faults = rejected.map(({ text, reason }) =>
      make("p", {}, make("s", {}, message(text)), make("small", {}, message(told(reason)))),
    );
    const facts = [
      standing(answer),
      usage?.input_tokens &&
        t("{count} {token|tokens} in, {output} out", { count: usage.input_tokens, output: usage.output_tokens }),
      cost !== undefined && t("cost {cost}", { cost: cost.toFixed(4) }),
    ];
    this.#end(
      ...gapsIn(answer).map((gap) => make("p", { class: "missing" }, icon("search"), gap)),
      answer.status !== "answered" && this.#refusal(answer),
      faults.length > 0 &&
        callout("warning", t("{count} {claim|claims} failed the check", { count: faults.length }), ...faults),
      error && callout("error", t("The model failed"), make("p", {}, message(told(error))), this.#retry),
      ...warnings.map(told).map(caution),
      !error && note && footnote(t("Note: {note}.", { note: told(note) })),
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
    const unread = (answer.skipped ?? []).map(({ path, reason }) => {
      const text = t("The answer may be in {path}, which {reason}.", { path, reason: told(reason) });
      return make("a", { href: addressOf(path) }, caution(text));
    });
    const askEverywhere = () => {
      clearScope();
      this.#retry.click();
    };
    const next = make(
      "div",
      { class: "next" },
      answer.status === "step_limit" && this.#retry,
      describeScope().length > 0 && button(t("Ask without the filters"), askEverywhere),
      button(t("Search for these words"), () => searchFor(this.question)),
      ...skippedLink(),
    );
    return callout("neutral", refusalOf(answer), ...unread, lead, ...nearest, next);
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

/** @param {Answer} answer */
export function doubtAbout({ confidence, mode, conflicts = [], computed = [] }) {
  // Where files disagree, the answer itself says why kb is not sure.
  if (confidence !== "low" || mode !== "quoted" || conflicts.length) return false;
  return computed.length
    ? t("kb is not sure that this is the calculation that you asked for.")
    : t("kb is not sure that these quotes answer the question.");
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
function standing({ mode, citations, unchecked = [], segments = [], computed = [] }) {
  // The first release saved answers without their mode.
  if (!mode) return false;
  if (!citations.length) return unchecked.length > 0 && t("Not checked against the files");
  if (mode === "quoted") return computed.length ? t("Computed from the files") : t("Quoted from the files");
  const hasMarks = unchecked.length > 0 || segments.some(({ kind }) => kind === "inferred");
  return hasMarks ? t("Checked against the files, except where marked") : t("Checked against the files");
}
