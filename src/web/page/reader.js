// The middle pane: opens the document that the address names, at the place that it names or where it was left.

import { get } from "./api.js";
import { canRender, mark, rendered, source } from "./document.js";
import { byId, caution, emptyState, footnote, make, message, messageOf } from "./dom.js";
import { describeEdition } from "./edition.js";
import { hideOutline, showOutline } from "./outline.js";
import { currentPin, hold, pieceAt, pieces, pinAt, release, replaceInPlace, unfold } from "./pin.js";
import { addressOf, addressWith, currentRoute, lineRange, memory, remember } from "./route.js";
import { boxMarkedLines } from "./scan.js";
import { reveal } from "./tree.js";
import { t, told } from "./words.js";

/** @import {Doc} from "./api.js" */
/** @import {Pin} from "./pin.js" */

/** The server starts a part of a long file this far above the line that it is asked for. */
const LINES_ABOVE = 499;
/** Asking for a line this far after where the part before would start makes the two overlap. */
const OVERLAP = 1000;
const HEADING_OFFSET = 24;
const sheet = byId("sheet", HTMLElement);
const remarks = byId("remarks", HTMLElement);
const original = byId("original", HTMLAnchorElement);
const asRendered = byId("as-rendered", HTMLElement);
const asSource = byId("as-source", HTMLElement);

/** @type {Doc | undefined} */
let shown;
let prefersSource = sessionStorage.getItem("view") === "source";
let loading = new AbortController();
/** Whether what is shown is what the address names, so that the place on the screen belongs to it. */
let hasArrived = false;

/** Shows something other than a document. @param {Node} content @param {boolean} [isRefresh] */
export function showInstead(content, isRefresh = false) {
  if (isRefresh && sheet.firstChild?.isEqualNode(content)) return;
  loading.abort();
  shown = undefined;
  release();
  hideOutline();
  byId("heading", HTMLElement).hidden = true;
  remarks.replaceChildren();
  if (!isRefresh) sheet.scrollTop = 0;
  replaceInPlace(content);
}

/** Has the history remember the place on the screen, before the reader goes elsewhere. */
export function rememberPlace() {
  if (shown && hasArrived) remember({ pin: currentPin() });
}

/**
 * A refresh leaves the reader where they are. `around` asks for another part of a long file.
 * @param {{isRefresh?: boolean, around?: number}} [options]
 */
export async function openDocument({ isRefresh = false, around } = {}) {
  const route = currentRoute();
  const { path, lines, quote, query } = route;
  if (!path) return;
  loading.abort();
  const { signal } = (loading = new AbortController());
  hasArrived &&= isRefresh;
  const stays = hasArrived ? shown : undefined;
  const { revision = route.revision, anchor = route.anchor, opening } = memory();
  const pin = stays ? currentPin() : memory().pin;
  const line = around ?? (pin && (stays && hasLine(stays, pin) ? stays.first_line + LINES_ABOVE : pin.line || 1));
  const parameters = { path, line, lines: lines?.join("-"), quote, opening, anchor, revision, q: query };
  try {
    /** @type {Doc} */
    const doc = await get("document", parameters, signal);
    const kept = stays ? currentPin() : pin;
    const isDrawn = shown && looksOf(shown) === looksOf(doc);
    [shown, hasArrived] = [doc, true];
    followMoves(doc, path);
    if (!isDrawn) draw(doc, prefersSource);
    markLines(doc);
    showOutline(doc);
    const place = kept ?? placeNamed(doc);
    hold(doc, place);
    // Only now is it known where a heading or a page is, which may be in another part.
    if (!kept && !around && !hasLine(doc, place) && place.line) await openDocument({ isRefresh: true });
  } catch (error) {
    if (signal.aborted) return;
    showInstead(emptyState("warning", t("This file cannot be shown"), make("p", {}, message(messageOf(error)))));
  }
}

/** Whether the part of a long file that is at hand has the pinned line. @param {Doc} doc @param {Pin} pin */
function hasLine({ first_line, lines }, { line }) {
  return Math.max(line, 1) >= first_line && line < first_line + lines.length;
}

/** The HTML changes without the file where an image does. @param {Doc} doc */
function looksOf({ path, revision, first_line, html, original, scans }) {
  return [path, revision, first_line, html, original, scans[0]?.picture].join("\n");
}

/** Has the address follow a file or a quote that has moved, and says what has become of them. @param {Doc} doc @param {string} asked */
function followMoves({ path, revision, marked, snapshot, warnings }, asked) {
  const { lines, quote, heading, revision: cited = revision } = currentRoute();
  /** @type {Record<string, string>} */
  const moved = marked && !heading ? { lines: lineRange(marked.start_line, marked.end_line) } : {};
  const anchor = marked?.anchor ?? memory().anchor;
  remember({ revision, anchor, opening: memory().opening ?? marked?.opening }, addressWith(path, moved));
  document.title = `${path.split("/").pop()} · kb`;
  if (path !== asked) reveal(path);
  const lost = quote
    ? t("The quoted text is no longer in this file. It read:")
    : t("The lines that were marked have changed or are gone.");
  remarks.replaceChildren(
    ...(path === asked ? [] : [caution(t("{path} is gone. Its text is now in this file.", { path: asked }))]),
    ...(lines && !marked ? [caution(lost)] : []),
    ...(quote && !marked ? [make("blockquote", { tabindex: 0 }, quote)] : []),
    ...(marked && cited !== revision ? [caution(t("The file has changed, so only the first place is marked."))] : []),
    ...warnings.map(told).map(caution),
    ...(snapshot ? [footnote(describeEdition(path.split("://")[0], snapshot))] : []),
  );
}

/** @param {Doc} doc @param {boolean} wantsSource */
function draw(doc, wantsSource) {
  // The lines of a workbook's text have other numbers than its rows.
  const isWorkbook = doc.sheets.length > 0 && doc.is_extracted;
  const isSource = (wantsSource && !isWorkbook) || !canRender(doc);
  const cut = doc.path.lastIndexOf("/") + 1;
  const size = doc.is_extracted ? "{count} {line|lines} of extracted text" : "{count} {line|lines}";
  byId("path", HTMLElement).replaceChildren(
    make("span", {}, doc.path.slice(0, cut)),
    make("b", {}, doc.path.slice(cut)),
    make("small", {}, !isWorkbook && t(size, { count: doc.line_count })),
  );
  byId("heading", HTMLElement).hidden = false;
  byId("views", HTMLElement).hidden = isWorkbook || !canRender(doc);
  asRendered.ariaPressed = String(!isSource);
  asSource.ariaPressed = String(isSource);
  /** @param {number} line */
  const showMore = (line) =>
    openDocument({
      isRefresh: true,
      around: line < doc.first_line ? Math.max(1, line + OVERLAP - doc.lines.length) : line,
    });
  sheet.replaceChildren(isSource ? source(doc, showMore) : rendered(doc, showMore));
}

/** @param {Doc} doc */
function markNamed(doc) {
  const route = currentRoute();
  boxMarkedLines(sheet, doc);
  return mark(sheet, doc.marked, route.revision === doc.revision ? route.also : []);
}

/** @param {Doc} doc */
function markLines(doc) {
  // Front matter and comments show only in the source.
  if (!markNamed(doc) && doc.marked && sheet.querySelector(".prose")) {
    draw(doc, true);
    markNamed(doc);
  }
  const cited = doc.divisions.findLast(({ line }) => line <= (doc.marked?.best_line ?? 0));
  const page = cited?.page ?? currentRoute().page;
  original.hidden = !doc.original;
  original.href = doc.original + (page ? `#page=${page}` : "");
  original.title = original.ariaLabel = page ? t("Open the original at page {page}", { page }) : t("Open the original");
}

/** @param {Doc} doc @returns {Pin} */
function placeNamed(doc) {
  if (doc.marked) {
    const { best_line } = doc.marked;
    unfold(sheet.querySelector(`[data-line="${best_line}"]`));
    const piece = pieceAt(best_line);
    const match = sheet.querySelector(`.region, [data-line="${best_line}"] .match`) ?? piece;
    match?.scrollIntoView({ block: "nearest", inline: match === piece ? "start" : "nearest" });
    return pinAt(doc, best_line, sheet.clientHeight / 3 - distance(piece, match));
  }
  const { heading, page } = currentRoute();
  const name = heading.toLowerCase();
  const named =
    doc.outline.find(({ slug, text }) => slug === name || text.trim().toLowerCase() === name) ??
    doc.divisions.find((division) => division.page === page);
  if (named) return pinAt(doc, named.line, page ? 2 * HEADING_OFFSET : HEADING_OFFSET);

  // An anchor of the document's own, or the `^id` with which a note names a block.
  const all = pieces(sheet);
  const id = CSS.escape(`document-${heading}`);
  const anchor = heading.startsWith("^")
    ? all.find((piece) => piece.textContent?.trimEnd().endsWith(heading))
    : sheet.querySelector(`#${id}, a[name=${id}]`);
  if (!anchor) return pinAt(doc, 0, 0);
  const next = all.find((piece) => !(anchor.compareDocumentPosition(piece) & Node.DOCUMENT_POSITION_PRECEDING));
  return pinAt(doc, Number((next ?? all.at(-1))?.dataset.line ?? 0), HEADING_OFFSET);
}

/** @param {Element | undefined} from @param {Element | undefined} to */
function distance(from, to) {
  return from && to ? to.getBoundingClientRect().top - from.getBoundingClientRect().top : 0;
}

for (const button of [asRendered, asSource]) {
  button.onclick = () => {
    const pin = currentPin();
    if (!shown || !pin) return;
    prefersSource = button === asSource;
    sessionStorage.setItem("view", prefersSource ? "source" : "rendered");
    draw(shown, prefersSource);
    markNamed(shown);
    hold(shown, pin);
    if (!hasLine(shown, pin)) openDocument({ isRefresh: true });
  };
}

sheet.addEventListener("scrollend", rememberPlace);
sheet.addEventListener("toggle", rememberPlace, { capture: true });

// A click on a line's number selects it where it is, and with Shift extends the selection.
sheet.addEventListener("click", (event) => {
  const number = event.target instanceof Element && event.target.closest(".line-number");
  if (!number || !shown || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const line = Number(number.closest("[data-line]")?.getAttribute("data-line"));
  const from = (event.shiftKey && currentRoute().lines?.[0]) || line;
  const lines = lineRange(Math.min(from, line), Math.max(from, line));
  history.pushState({ pane: "reader", pin: currentPin() }, "", addressOf(shown.path, { lines }));
  openDocument({ isRefresh: true });
});
