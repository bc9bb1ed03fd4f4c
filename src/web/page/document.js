// A document as elements: rendered, or as numbered lines, with the lines and words that were looked for marked.

import { button, fromServer, languageOf, make } from "./dom.js";
import { enclosures } from "./mail.js";
import { pieces, unfold } from "./pin.js";
import { addressOf, nameOfDivision } from "./route.js";
import { figure } from "./scan.js";
import { tables } from "./sheet.js";
import { t } from "./words.js";

/** @import {Division, Doc} from "./api.js" */

/** Is given the first line beyond those shown. @typedef {(line: number) => void} ShowMore */

/** Whether it has another look than its lines. @param {Doc} doc */
export function canRender(doc) {
  return doc.html !== null || doc.sheets.length > 0 || doc.enclosures.length > 0;
}

/** @param {Doc} doc @param {ShowMore} showMore */
export function rendered(doc, showMore) {
  if (doc.sheets.length) return asPart(doc, make("div", { class: "sheets" }, ...tables(doc, doc.sheets)), showMore);
  const content = doc.enclosures.length
    ? asPart(doc, make("div", { class: "prose mail" }, ...enclosures(doc)), showMore)
    : inLanguage(doc, fromServer("prose", doc.html ?? ""));
  for (const link of content.querySelectorAll("a[href]:not([href^='#'])")) link.setAttribute("target", "_blank");
  for (const image of content.querySelectorAll("img")) {
    const attributes = { class: "unloaded", title: t("Only images on this machine are shown") };
    if (!image.hasAttribute("src")) image.replaceWith(make("span", attributes, image.alt || t("image")));
    else if (!image.hasAttribute("alt")) image.alt = t("image");
  }
  const all = pieces(content);
  /** @param {number} line */
  const blockAt = (line) => all.find((piece) => Number(piece.dataset.line) >= line)?.closest(".body > *, .prose > *");
  // A message, an attachment and a sheet have headings of their own.
  for (const { line, page, cell, slide } of doc.divisions) {
    if (page || cell || slide) blockAt(line)?.before(divider(doc, { line, page, cell, slide }));
  }
  for (const scan of doc.scans) blockAt(scan.line)?.before(figure(scan));
  return content;
}

/** @param {Doc} doc @param {ShowMore} showMore */
export function source(doc, showMore) {
  const kind = doc.is_code ? "source code" : canRender(doc) ? "source markup" : "source";
  const content = make("div", { class: kind });
  const divisions = new Map(doc.divisions.map((division) => [division.line, division]));
  for (const [at, html] of doc.lines.entries()) {
    const line = doc.first_line + at;
    const division = divisions.get(line);
    if (division) content.append(divider(doc, division));
    const attributes = { class: "line-number", href: addressOf(doc.path, { lines: String(line) }), tabindex: -1 };
    content.append(make("div", { "data-line": line }, make("a", attributes, String(line)), fromServer("text", html)));
  }
  return asPart(doc, content, showMore);
}

/** With buttons for the rest of a long file. @param {Doc} doc @param {HTMLElement} content @param {ShowMore} showMore */
function asPart(doc, content, showMore) {
  if (doc.first_line > 1) content.prepend(button(t("Show earlier lines"), () => showMore(doc.first_line - 1), "more"));
  const next = doc.first_line + doc.lines.length;
  if (next <= doc.line_count) content.append(button(t("Show later lines"), () => showMore(next), "more"));
  return inLanguage(doc, content);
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
 * Returns whether what was looked for is there to be seen.
 * @param {Element} content @param {Doc["marked"]} marked @param {number[][]} also More ranges of lines.
 */
export function mark(content, marked, also) {
  for (const label of content.querySelectorAll(".alt")) label.remove();
  for (const word of content.querySelectorAll("mark.match")) word.replaceWith(...word.childNodes);
  const [ranges, words] = marked ? [[[marked.start_line, marked.end_line], ...also], marked.words] : [[], []];
  /** @param {HTMLElement} piece */
  const isNamed = ({ dataset: { line, endLine = line } }) =>
    ranges.some(([start, end = start]) => Number(endLine) >= start && Number(line) <= end);
  const named = pieces(content).filter((piece) => piece.classList.toggle("cited", isNamed(piece)));
  const pattern = patternOf(words);
  for (const piece of named) {
    piece.classList.toggle("passage", words.length > 0);
    if (words.length) markWords(piece, pattern);
    if (!words.length || piece.querySelector(".match")) unfold(piece);
  }
  const hasBestLine = named.some((piece) => Number(piece.dataset.line) === marked?.best_line);
  return words.length ? hasBestLine || content.querySelector(".match") !== null : named.length > 0;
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
    // A picture is found by its description, which then has to show.
    const label =
      node instanceof HTMLImageElement && pattern.test(node.alt) && make("span", { class: "alt" }, node.alt);
    if (label) node.before(label);
    if (node instanceof HTMLElement && !node.matches(".line-number")) markWords(label || node, pattern);
    if (!(node instanceof Text)) continue;
    node.replaceWith(
      ...node.data.split(pattern).map((part, at) => (at % 2 ? make("mark", { class: "match" }, part) : part)),
    );
  }
}
