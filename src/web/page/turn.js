// One question and its answer, drawn as the events arrive.

import { byId, counted, fromServer, icon, languageOf, make } from "./dom.js";
import { addressOfPlace, nameOfPlace } from "./route.js";

/** @import {Answer, AskEvent, Citation} from "./api.js" */

const tooltip = byId("quote", HTMLElement);

export class Turn {
  #steps = make("div", { class: "steps" });
  #text = make("div");
  #ending = make("p", { class: "working" }, "Working…");
  /** @type {Map<string, HTMLDetailsElement>} */
  #calls = new Map();
  /** @type {HTMLElement | undefined} */
  #reasoning;
  #hasModel;
  /** @type {Set<string>} */
  #notices = new Set();
  isOver = false;

  /** @param {string} question @param {boolean} hasModel */
  constructor(question, hasModel) {
    this.#hasModel = hasModel;
    const asked = make("p", { class: "question" }, question);
    const attributes = { "aria-busy": true, lang: languageOf(question) };
    this.element = make("article", attributes, asked, this.#steps, this.#text, this.#ending);
  }

  /** @param {AskEvent} event */
  show(event) {
    if (event.type === "reasoning") {
      this.#reasoning ??= this.#step("Thinking", "").appendChild(make("pre"));
      this.#reasoning.append(event.text);
    } else if (event.type === "text") {
      this.#text.replaceChildren(fromServer("prose", event.html));
    } else if (event.type === "tool_call") {
      this.#steps.append(...this.#text.children);
      this.#reasoning = undefined;
      const values = Object.values(Object(event.arguments)).filter((value) => typeof value === "string");
      this.#calls.set(event.id, this.#step(event.name, values.join(" ")));
    } else if (event.type === "tool_result") {
      this.#calls.get(event.id)?.append(make("pre", {}, event.text));
      this.#calls.get(event.id)?.classList.toggle("failed", event.is_error);
    } else if (event.type === "notice") {
      this.#notices.add(event.text);
      this.#steps.append(make("p", {}, event.text));
    } else if ("citations" in event) {
      this.#answer(event);
    } else if (event.type === "error") {
      this.fail("No answer", event.error);
    }
  }

  /** Ends the turn without an answer. @param {string} title @param {string} [detail] */
  fail(title, detail) {
    const hasText = this.#text.hasChildNodes();
    this.#text.className = "incomplete";
    const body = [detail && make("p", {}, detail), hasText && make("p", {}, "The text above is incomplete.")];
    this.#end(callout(detail ? "error" : "neutral", title, ...body));
  }

  /** @param {string} name @param {string} subject */
  #step(name, subject) {
    const summary = make("summary", {}, icon("chevron"), make("b", {}, name), make("span", {}, subject));
    return this.#steps.appendChild(make("details", {}, summary));
  }

  /** @param {Answer} answer */
  #answer({ status, mode, confidence, html, citations, rejected, nearest = [], note, usage, cost, ...rest }) {
    const { unchecked = [], warnings = [], error } = rest;
    const text = fromServer("prose", html);
    linkMarkers(text, citations);
    const isUnsure = confidence === "low" && mode === "quoted";
    const doubt = make(
      "p",
      { class: "unsure" },
      icon("warning"),
      "kb is not sure that these quotes answer the question.",
    );
    this.#text.replaceChildren(...(isUnsure ? [doubt, text] : [text]));

    const sources = citations.map((citation) =>
      citing(citation, "source-link", make("b", {}, String(citation.id)), make("span", {}, nameOfPlace(citation))),
    );
    const near = nearest.map((hit) => make("a", { class: "place", href: addressOfPlace(hit) }, nameOfPlace(hit)));
    const noAnswer = note ? "No answer" : "The files do not answer this";
    const refusal = status === "step_limit" ? "The model ran out of steps" : noAnswer;
    const faults = rejected.map(({ text, reason }) => make("p", {}, make("s", {}, text), make("small", {}, reason)));
    const facts = [
      standing(mode, citations.length > 0, unchecked.length > 0),
      usage.input_tokens > 0 && `${counted(usage.input_tokens, "token")} in, ${usage.output_tokens} out`,
      cost !== undefined && `cost ${cost.toFixed(4)}`,
    ];
    this.#end(
      sources.length > 0 && make("div", { class: "sources" }, ...sources),
      status !== "answered" &&
        callout("neutral", refusal, near.length > 0 && make("p", {}, "These passages come nearest:"), ...near),
      faults.length > 0 && callout("rejected", `${counted(faults.length, "claim")} failed the check`, ...faults),
      error && callout("error", "The model failed", make("p", {}, error)),
      ...[!error && note, ...warnings.filter((warning) => !this.#notices.has(warning))].map(
        (remark) => remark && make("p", { class: "facts" }, `Note: ${remark}.`),
      ),
      isUnsure && this.#hint(),
      make(
        "p",
        { class: "facts" },
        citations.length > 0 && !isUnsure && icon("check"),
        facts.filter(Boolean).join(" · "),
      ),
    );
  }

  /** How to get more than quotes. A conversation says it once. */
  #hint() {
    const isNeedless = this.#hasModel || this.element.parentElement?.querySelector(".llm-hint");
    const words = ["A language model can write the answer: start kb with ", make("code", {}, "--llm"), "."];
    return !isNeedless && make("p", { class: "facts llm-hint" }, make("span", {}, ...words));
  }

  /** @param {import("./dom.js").Child[]} parts */
  #end(...parts) {
    this.isOver = true;
    this.element.ariaBusy = "false";
    this.#ending.replaceWith(make("footer", {}, ...parts));
  }
}

/** How far an answer can be trusted. @param {string} mode @param {boolean} isCited @param {boolean} hasUnchecked */
function standing(mode, isCited, hasUnchecked) {
  if (!isCited) return hasUnchecked && "Not checked against the files";
  if (mode === "quoted") return "Quoted from the files";
  return hasUnchecked ? "Checked against the files, except where marked" : "Checked against the files";
}

/** @param {string} kind @param {string} title @param {import("./dom.js").Child[]} body */
function callout(kind, title, ...body) {
  return make(
    "div",
    { class: `callout ${kind}` },
    make("h3", {}, kind !== "neutral" && icon("warning"), title),
    ...body,
  );
}

/** Turns each `[1]` outside code into a link. @param {HTMLElement} text @param {Citation[]} citations */
function linkMarkers(text, citations) {
  for (const piece of text.querySelectorAll("span:not(code span)")) piece.replaceWith(...piece.childNodes);
  text.normalize();
  const parents = [text, ...text.querySelectorAll(":not(code, code *)")];
  for (const node of parents.flatMap((parent) => [...parent.childNodes]).filter((node) => node instanceof Text)) {
    const parts = node.data.split(/( ?\[\d+\]|\[unchecked\])/).map((part) => {
      if (part === "[unchecked]") return make("span", { class: "unchecked" }, "unchecked");
      const citation = citations.find(({ id }) => part.trim() === `[${id}]`);
      return citation ? citing(citation, "marker", String(citation.id)) : part;
    });
    node.replaceWith(...parts.filter(Boolean));
  }
  // The markers of a block of code stand on the line after it, and are shown in its corner.
  for (const next of text.querySelectorAll("pre + p")) {
    const corner = make("div", { class: "corner" });
    while (next.firstChild instanceof HTMLAnchorElement) corner.append(next.firstChild);
    if (next.firstChild instanceof HTMLBRElement) next.firstChild.remove();
    next.previousElementSibling?.before(corner);
    if (!next.hasChildNodes()) next.remove();
  }
}

/**
 * A link to the cited lines, which shows the quote while it is pointed at or focused.
 * @param {Citation} citation @param {string} className @param {import("./dom.js").Child[]} children
 */
function citing(citation, className, ...children) {
  const label = `Citation ${citation.id}: ${nameOfPlace(citation)}`;
  const attributes = {
    class: className,
    href: addressOfPlace(citation),
    "aria-label": label,
    "aria-describedby": "quote",
  };
  const link = make("a", attributes, ...children);
  link.onmouseenter = link.onfocus = () => {
    tooltip.replaceChildren(
      make("span", { class: "place" }, nameOfPlace(citation)),
      make("blockquote", { lang: languageOf(citation.quote) }, citation.quote),
    );
    tooltip.hidden = false;
    const { left, top, bottom } = link.getBoundingClientRect();
    const { offsetWidth, offsetHeight } = tooltip;
    tooltip.style.left = `${Math.max(8, Math.min(left - 24, innerWidth - offsetWidth - 8))}px`;
    tooltip.style.top = `${bottom + offsetHeight + 16 < innerHeight ? bottom + 8 : top - offsetHeight - 8}px`;
  };
  link.onmouseleave = link.onblur = link.onclick = () => void (tooltip.hidden = true);
  return link;
}
