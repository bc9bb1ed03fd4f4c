// The middle pane: one document, rendered or as its source, with the lines that the address names marked.

import { get } from "./api.js";
import { byId, counted, emptyState, fromServer, languageOf, make, messageOf } from "./dom.js";
import { addressOf, currentRoute, lineRange } from "./route.js";

/** @import {Division, Doc} from "./api.js" */

const sheet = byId("sheet", HTMLElement);
const outline = byId("outline", HTMLElement);
const asRendered = byId("as-rendered", HTMLElement);
const asSource = byId("as-source", HTMLElement);

/** @type {Doc | undefined} */
let shown;
let prefersSource = false;
let loading = new AbortController();

/** Shows something other than a document. @param {Node} content */
export function showInstead(content) {
  loading.abort();
  shown = undefined;
  byId("heading", HTMLElement).hidden = outline.hidden = true;
  sheet.replaceChildren(content);
}

/** Opens the document that the address names. A refresh leaves the reader where they are. */
export async function openDocument({ isRefresh = false, line = currentRoute().lines?.[0] ?? 1 } = {}) {
  const { path } = currentRoute();
  if (!path) return;
  loading.abort();
  const { signal } = (loading = new AbortController());
  try {
    const isSameFile = shown?.path === path;
    const around = isRefresh && isSameFile && shown ? shown.first_line + 499 : line;
    /** @type {Doc} */
    const doc = await get("document", { path, line: String(around) }, signal);
    const isUnchanged = isSameFile && shown?.revision === doc.revision && shown.first_line === doc.first_line;
    shown = doc;
    if (!isUnchanged) draw(doc, prefersSource);
    markLines(doc);
    if (!isRefresh || !isSameFile) scrollToPlace(doc, line);
  } catch (error) {
    if (!signal.aborted)
      showInstead(emptyState("warning", "This file cannot be shown", make("p", {}, messageOf(error))));
  }
}

/** @param {Doc} doc @param {boolean} wantsSource */
function draw(doc, wantsSource) {
  const html = wantsSource ? null : doc.html;
  const cut = doc.path.lastIndexOf("/") + 1;
  const about = counted(doc.line_count, "line") + (doc.is_extracted ? " of extracted text" : "");
  byId("path", HTMLElement).replaceChildren(
    make("span", {}, doc.path.slice(0, cut)),
    doc.path.slice(cut),
    make("small", {}, about),
  );
  byId("heading", HTMLElement).hidden = false;
  byId("views", HTMLElement).hidden = doc.html === null;
  asRendered.ariaPressed = String(html !== null);
  asSource.ariaPressed = String(html === null);

  const content = html === null ? source(doc) : rendered(doc, html);
  content.lang = languageOf(doc.lines.slice(0, 200).join(""));
  sheet.replaceChildren(content);

  const top = Math.min(...doc.outline.map((heading) => heading.level));
  const headings = doc.outline
    .filter(({ level }) => level <= top + 2)
    .map(({ level, text, slug }) =>
      make("a", { href: addressOf(doc.path, { heading: slug }), "data-depth": level - top }, text),
    );
  const pages = doc.divisions
    .filter((division) => division.page || division.sheet)
    .map((page) => make("a", { href: addressOf(doc.path, { lines: String(page.line) }) }, nameOf(page)));
  outline.replaceChildren(make("h2", {}, "Outline"), ...headings, ...pages);
  outline.hidden = headings.length + pages.length < 2;
}

/** @param {Division} division */
function nameOf({ page, cell, slide, sheet: name }) {
  return name ?? (page ? `Page ${page}` : slide ? `Slide ${slide}` : `Cell ${cell}`);
}

/** @param {Doc} doc @param {string} html */
function rendered(doc, html) {
  const content = fromServer("prose", html);
  for (const link of content.querySelectorAll("a[href]:not([href^='#'])")) link.setAttribute("target", "_blank");
  for (const image of content.querySelectorAll("img:not([src])")) {
    const label = image.getAttribute("alt") || "image";
    image.replaceWith(make("span", { class: "unloaded", title: "Images from the network are not loaded" }, label));
  }
  for (const division of doc.divisions) {
    const piece = pieces(content).find((piece) => Number(piece.dataset.line) >= division.line);
    piece?.closest(".prose > *")?.before(make("div", { class: "division" }, nameOf(division)));
  }
  return content;
}

/** @param {Doc} doc */
function source(doc) {
  const content = make("div", { class: doc.is_code ? "source code" : doc.html === null ? "source" : "source markup" });
  const divisions = new Map(doc.divisions.map((division) => [division.line, division]));
  /** @param {string} label @param {number} line */
  const more = (label, line) => {
    const button = make("button", { class: "more" }, label);
    button.onclick = async () => {
      await openDocument({ line: line < doc.first_line ? Math.max(1, line - 3000) : line });
      scrollToLine(line, "center");
    };
    content.append(button);
  };
  if (doc.first_line > 1) more("Show earlier lines", doc.first_line - 1);
  for (const [at, html] of doc.lines.entries()) {
    const line = doc.first_line + at;
    const division = divisions.get(line);
    if (division) content.append(make("div", { class: "division" }, nameOf(division)));
    const number = make("a", { href: addressOf(doc.path, { lines: String(line) }), tabindex: -1 }, String(line));
    content.append(make("div", { "data-line": line }, number, fromServer("text", html)));
  }
  const next = doc.first_line + doc.lines.length;
  if (next <= doc.line_count) more("Show later lines", next);

  // A click on a line's number selects it where it is, and with Shift extends the selection.
  content.onclick = (event) => {
    if (!(event.target instanceof HTMLAnchorElement) || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    event.stopPropagation();
    const line = Number(event.target.textContent);
    const from = (event.shiftKey && currentRoute().lines?.[0]) || line;
    history.pushState(null, "", addressOf(doc.path, { lines: lineRange(Math.min(from, line), Math.max(from, line)) }));
    markLines(doc);
  };
  return content;
}

/** @param {HTMLElement} within */
function pieces(within) {
  return /** @type {HTMLElement[]} */ ([...within.querySelectorAll("[data-line]")]);
}

/** @param {Doc} doc */
function markLines(doc) {
  const [start, end] = currentRoute().lines ?? [0, 0];
  /** @param {HTMLElement} piece */
  const isNamed = (piece) => Number(piece.dataset.line) >= start && Number(piece.dataset.line) <= end;
  // Front matter and raw HTML have lines only in the source.
  if (start && start <= doc.line_count && sheet.querySelector(".prose") && !pieces(sheet).some(isNamed))
    draw(doc, true);
  for (const piece of pieces(sheet)) piece.classList.toggle("cited", isNamed(piece));
  for (const piece of sheet.querySelectorAll("details .cited")) piece.closest("details")?.setAttribute("open", "");
}

/** @param {Doc} doc @param {number} line */
function scrollToPlace(doc, line) {
  const { heading, lines } = currentRoute();
  const named = doc.outline.find(({ slug }) => slug === heading?.toLowerCase());
  const anchor = document.getElementById(`document-${heading}`);
  if (history.state?.top !== undefined) sheet.scrollTop = history.state.top;
  else if (lines) scrollToLine(line, lines[1] - lines[0] > 15 ? "start" : "center");
  else if (named) scrollToLine(named.line, "start");
  else if (anchor) anchor.scrollIntoView();
  else sheet.scrollTop = 0;
}

/** @param {number} line @param {ScrollLogicalPosition} block */
function scrollToLine(line, block) {
  pieces(sheet)
    .find((piece) => Number(piece.dataset.line) >= line)
    ?.scrollIntoView({ block, inline: "start" });
}

for (const button of [asRendered, asSource]) {
  button.onclick = () => {
    if (!shown) return;
    const top = sheet.getBoundingClientRect().top;
    const inView = sheet.scrollTop && pieces(sheet).find((piece) => piece.getBoundingClientRect().top >= top);
    draw(shown, (prefersSource = button === asSource));
    markLines(shown);
    if (inView) scrollToLine(Number(inView.dataset.line), "start");
  };
}

// Back returns to where the reader was.
sheet.addEventListener("scrollend", () => history.replaceState({ top: sheet.scrollTop }, ""));
