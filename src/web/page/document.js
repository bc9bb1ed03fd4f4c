// A document as elements: rendered, or as numbered lines, with the lines and words that were looked for marked.

import { button, fromServer, languageOf, make } from "./dom.js";
import { pieces } from "./pin.js";
import { addressOf, nameOfDivision } from "./route.js";
import { t } from "./words.js";

/** @import {Division, Doc, Marked} from "./api.js" */

/** @param {Doc} doc */
export function rendered(doc) {
  const content = inLanguage(doc, fromServer("prose", doc.html ?? ""));
  for (const link of content.querySelectorAll("a[href]:not([href^='#'])")) link.setAttribute("target", "_blank");
  for (const image of content.querySelectorAll("img")) {
    const attributes = { class: "unloaded", title: t("Only images on this machine are shown") };
    if (!image.hasAttribute("src")) image.replaceWith(make("span", attributes, image.alt || t("image")));
    else if (!image.hasAttribute("alt")) image.alt = t("image");
  }
  const all = pieces(content);
  for (const division of doc.divisions) {
    const piece = all.find((piece) => Number(piece.dataset.line) >= division.line);
    piece?.closest(".prose > *")?.before(divider(doc, division));
  }
  return content;
}

/** @param {Doc} doc @param {(line: number) => void} showMore Is given the first line beyond those shown. */
export function source(doc, showMore) {
  const kind = doc.is_code ? "source code" : doc.html === null ? "source" : "source markup";
  const content = inLanguage(doc, make("div", { class: kind }));
  const divisions = new Map(doc.divisions.map((division) => [division.line, division]));
  if (doc.first_line > 1) content.append(button(t("Show earlier lines"), () => showMore(doc.first_line - 1), "more"));
  for (const [at, html] of doc.lines.entries()) {
    const line = doc.first_line + at;
    const division = divisions.get(line);
    if (division) content.append(divider(doc, division));
    const attributes = { class: "line-number", href: addressOf(doc.path, { lines: String(line) }), tabindex: -1 };
    content.append(make("div", { "data-line": line }, make("a", attributes, String(line)), fromServer("text", html)));
  }
  const next = doc.first_line + doc.lines.length;
  if (next <= doc.line_count) content.append(button(t("Show later lines"), () => showMore(next), "more"));
  return content;
}

/** @param {Doc} doc @param {HTMLElement} content */
function inLanguage(doc, content) {
  content.lang = languageOf(doc.lines.slice(0, 200).join(""));
  return content;
}

/** @param {Doc} doc @param {Division} division */
function divider({ original }, division) {
  const link = original && division.page && { href: `${original}#page=${division.page}`, target: "_blank" };
  return make(
    "div",
    { class: "division" },
    nameOfDivision(division),
    link ? make("a", link, t("Open the original")) : null,
  );
}

/**
 * Returns whether any of the marked lines is there to be seen.
 * @param {Element} content @param {Pick<Marked, "start_line" | "end_line" | "words"> | null} marked
 */
export function mark(content, marked) {
  for (const word of content.querySelectorAll("mark.match")) word.replaceWith(...word.childNodes);
  const { start_line = 0, end_line = 0, words = [] } = marked ?? {};
  const isNamed = (/** @type {number} */ line) => line >= start_line && line <= end_line;
  const named = pieces(content).filter((piece) => piece.classList.toggle("cited", isNamed(Number(piece.dataset.line))));
  const pattern = patternOf(words);
  for (const piece of named) {
    piece.closest("details")?.setAttribute("open", "");
    piece.classList.toggle("passage", words.length > 0);
    if (words.length) markWords(piece.querySelector(".text") ?? piece, pattern);
  }
  return named.length > 0;
}

/** A word may be part of `camelCase` or `snake_case`, and not of a longer word. @param {string[]} words */
function patternOf(words) {
  const whole = words
    .toSorted((a, b) => b.length - a.length)
    .map((word) => {
      const [before, after] = [/^[a-z]/.test(word) ? "(?<![A-Za-z])" : "", /[a-z]$/.test(word) ? "(?![a-z])" : ""];
      return before + word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&") + after;
    });
  return new RegExp(`(${whole.join("|")})`);
}

/** @param {Element} element @param {RegExp} pattern */
function markWords(element, pattern) {
  element.normalize();
  for (const node of [...element.childNodes]) {
    if (node instanceof Element) markWords(node, pattern);
    if (!(node instanceof Text)) continue;
    node.replaceWith(
      ...node.data.split(pattern).map((part, at) => (at % 2 ? make("mark", { class: "match" }, part) : part)),
    );
  }
}
