// The reader's place in a document: a line, and how far from the top of the window it stands. That line stays
// there while images load, the window is resized, or the file is edited above it.

import { byId } from "./dom.js";

/** @import {Doc} from "./api.js" */
/** @typedef {{line: number, offset: number, context: string[], unfolded?: number[]}} Pin Line 0 is the top. */

/** How many lines tell a place from others that start alike. */
const CONTEXT_LINES = 8;
const sheet = byId("sheet", HTMLElement);
const resizes = new ResizeObserver(restore);

/** @type {Doc | undefined} */
let doc;
/** @type {Pin | undefined} */
let pin;
/** As the sheet was when it last stood at the pin. A scroll from there is the reader's own. */
let settled = { top: 0, height: 0 };

/** The elements that know their line. @param {Element} within */
export function pieces(within) {
  const all = [within, ...within.querySelectorAll("[data-line]")];
  return /** @type {HTMLElement[]} */ (all.filter((element) => element.hasAttribute("data-line")));
}

/** The first that shows of the pieces from a line on, or else the last of all. @param {number} line */
export function pieceAt(line) {
  const all = pieces(sheet);
  return (
    all.find((piece) => Number(piece.dataset.endLine ?? piece.dataset.line) >= line && piece.checkVisibility()) ??
    all.at(-1)
  );
}

function folds() {
  return [...sheet.querySelectorAll("details")];
}

/** Opens all that hides an element. @param {Element | null | undefined} element */
export function unfold(element) {
  for (let inner = element; inner && inner !== sheet; inner = inner.parentElement) {
    if (inner.parentElement instanceof HTMLDetailsElement && inner.tagName !== "SUMMARY")
      inner.parentElement.open = true;
  }
}

/** The place on the screen now. */
export function currentPin() {
  noteScroll();
  return pin && { ...pin, unfolded: folds().flatMap((fold, at) => (fold.open ? [at] : [])) };
}

/** @param {Doc} shown @param {number} line @param {number} offset @returns {Pin} */
export function pinAt(shown, line, offset) {
  const at = line - shown.first_line;
  return { line, offset, context: at >= 0 ? shown.lines.slice(at, at + CONTEXT_LINES) : [] };
}

/** Puts a document that has just been drawn at a pin, which may be from before an edit. @param {Doc} shown @param {Pin} at */
export function hold(shown, at) {
  doc = shown;
  pin = pinAt(shown, at.line && lineNow(shown, at), at.offset);
  const { line } = pin;
  for (const [number, fold] of folds().entries()) fold.open = at.unfolded?.includes(number) ?? fold.open;
  if (!at.unfolded) unfold(pieces(sheet).find((piece) => Number(piece.dataset.line) === line));
  resizes.disconnect();
  for (const element of [sheet, ...sheet.children]) resizes.observe(element);
  restore();
}

/** Replaces what is no document, and keeps in place the first element in view that has a key. @param {Node} content */
export function replaceInPlace(content) {
  const keyed = () => [...sheet.querySelectorAll("[data-key]")];
  const [top, first] = [sheet.scrollTop, keyed().find((element) => offsetOf(element) >= 0)];
  const offset = first ? offsetOf(first) : 0;
  sheet.replaceChildren(content);
  const same = keyed().find((element) => element.getAttribute("data-key") === first?.getAttribute("data-key"));
  sheet.scrollTop = same && top > 0 ? sheet.scrollTop + offsetOf(same) - offset : top;
}

export function release() {
  doc = pin = undefined;
}

/** The line that goes on as the pinned one did for longest, and of several the nearest. @param {Doc} shown @param {Pin} at */
function lineNow({ lines, first_line }, { line, context }) {
  let best = { line, agreement: 0 };
  for (const at of lines.keys()) {
    let agreement = 0;
    while (agreement < context.length && lines[at + agreement] === context[agreement]) agreement++;
    const isNearer = Math.abs(first_line + at - line) < Math.abs(best.line - line);
    if (agreement > best.agreement || (agreement === best.agreement && isNearer)) {
      best = { line: first_line + at, agreement };
    }
  }
  return best.line;
}

/** @param {Element} element */
function offsetOf(element) {
  return element.getBoundingClientRect().top - sheet.getBoundingClientRect().top;
}

function restore() {
  if (!pin) return;
  const piece = pin.line > 0 && pieceAt(pin.line);
  sheet.scrollTop = piece ? sheet.scrollTop + offsetOf(piece) - pin.offset : 0;
  settled = { top: sheet.scrollTop, height: sheet.scrollHeight };
}

function noteScroll() {
  // Content that shrinks scrolls too, and is put right when its new size is observed.
  if (!doc || sheet.scrollHeight !== settled.height || sheet.scrollTop === settled.top) return;
  settled.top = sheet.scrollTop;
  const top = sheet.getBoundingClientRect().top;
  /** @param {Element} element */
  const reachesIntoView = (element) => element.getBoundingClientRect().bottom > top && element.checkVisibility();
  const blocks = [...(sheet.firstElementChild?.children ?? [])];
  const block = blocks.find((block) => reachesIntoView(block) && pieces(block).some(reachesIntoView));
  const piece = block ? pieces(block).find(reachesIntoView) : pieces(sheet).at(-1);
  // The top of a long file's later part is not the top of the file.
  const line = sheet.scrollTop === 0 && doc.first_line === 1 ? 0 : Number(piece?.dataset.line ?? 0);
  // A line may have many pieces, and it is the first that will be put back.
  const first = line ? pieceAt(line) : undefined;
  pin = pinAt(doc, line, first ? offsetOf(first) : 0);
}

sheet.addEventListener("scroll", noteScroll);
