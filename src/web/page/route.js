// Where the reader is. The address names a place, as `#path=docs/a.md&lines=12-19`, `#path=docs/a.md&heading=setup`
// or `#index` do, and the entry in the history remembers how it was left.

import { byId } from "./dom.js";
import { t } from "./words.js";

/** @import {Citation, Place} from "./api.js" */
/** @typedef {{pane?: string, pin?: import("./pin.js").Pin, revision?: string, opening?: string,
 *   anchor?: string}} Memory */

/** In characters. This much Chinese still fits in a request's query. */
const LONGEST_QUOTE = 1000;
const MOST_PLACES_NAMED = 4;

export function currentRoute() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  const heading = parameters.get("heading") ?? "";
  // Links written for GitHub name lines as `#L12-L19`, and links to a PDF name a page as `#page=3`.
  const [, start, end] = /^L(\d+)(?:-L?(\d+))?$/.exec(heading || `L${parameters.get("lines")}`) ?? [];
  return {
    path: parameters.get("path"),
    lines: start ? [Number(start), Number(end ?? start)] : null,
    page: Number(/^page=(\d+)/.exec(heading)?.[1]),
    heading,
    quote: parameters.get("quote") ?? undefined,
    anchor: parameters.get("anchor") ?? undefined,
    // More lines to mark, which hold only in that revision of the file.
    also: (parameters.get("also")?.split(",") ?? []).map((range) => range.split("-").map(Number)),
    revision: parameters.get("revision") ?? undefined,
    query: parameters.get("q") ?? undefined,
    isIndex: parameters.has("index"),
  };
}

/** @param {string} path @param {Record<string, string>} [rest] */
export function addressOf(path, rest) {
  return `#${new URLSearchParams({ path, ...rest })}`.replaceAll("%2F", "/").replaceAll("%3A", ":");
}

/** The current address, with other values for some of its parts. @param {string} path @param {Record<string, string>} rest */
export function addressWith(path, rest) {
  return addressOf(path, { ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))), path, ...rest });
}

/** @param {number} start @param {number} end */
export function lineRange(start, end) {
  return start === end ? `${start}` : `${start}-${end}`;
}

/** @param {Pick<Place, "collection" | "path">} place */
export function pathOf({ collection, path }) {
  return collection ? `${collection}://${path}` : path;
}

/** @param {Place} place @param {Record<string, string>} [rest] */
export function addressOfPlace(place, rest) {
  return addressOf(pathOf(place), { lines: lineRange(place.start_line, place.end_line), ...rest });
}

/**
 * It holds the first's quote, so that it finds the evidence after the file has changed.
 * @param {Citation} first @param {Place[]} [all] All that is to be marked in its file.
 */
export function addressOfPlaces(first, all = []) {
  const { quote, anchor, revision } = first;
  const start = [...quote].slice(0, LONGEST_QUOTE).join("");
  const also = [...new Set(all.map((place) => lineRange(place.start_line, place.end_line)))];
  return addressOfPlace(first, {
    quote: start === quote ? start : start.replace(/\w+$/, ""),
    ...(anchor && { anchor }),
    ...(revision && also.length > 1 && { revision, also: also.join() }),
  });
}

/** @param {Partial<Place>} division */
export function nameOfDivision({ message, attachment, page, cell, slide, sheet, time, recognised }) {
  const names = [
    message && t("message {message}", { message }),
    attachment,
    page && t("page {page}", { page }),
    cell && t("cell {cell}", { cell }),
    slide && t("slide {slide}", { slide }),
    sheet && t("sheet {sheet}", { sheet }),
    time,
    recognised && t("recognised text"),
  ];
  return names.filter(Boolean).join(", ");
}

/** In a sheet it names the row, and not the line as well. @param {Place} first @param {Place[]} others In its division. */
export function nameOfPlace(first, ...others) {
  const numbers = [first, ...others].map((place) => place.row ?? lineRange(place.start_line, place.end_line));
  const distinct = [...new Set(numbers)];
  const named = distinct.slice(0, MOST_PLACES_NAMED).join(", ") + (distinct.length > MOST_PLACES_NAMED ? "…" : "");
  const isRun = others.length === 0 && first.end_line > first.start_line;
  const rows = first.row && t(isRun ? "from row {row}" : "row {row}", { row: named });
  const parts = [rows ? pathOf(first) : `${pathOf(first)}:${named}`, nameOfDivision(first), rows];
  return parts.filter(Boolean).join(", ");
}

/** @returns {Memory} */
export function memory() {
  return history.state ?? {};
}

/** @param {Memory} more @param {string} [address] */
export function remember(more, address) {
  history.replaceState({ ...memory(), ...more }, "", address);
}

/** Going where the page already is shows that place again. @param {string} address */
export function go(address) {
  const isThere =
    location.hash === address && byId("reader", HTMLElement).checkVisibility({ visibilityProperty: true });
  history[isThere ? "replaceState" : "pushState"]({ pane: "reader" }, "", address || "/");
  window.dispatchEvent(new PopStateEvent("popstate"));
}

/** In a narrow window, one pane shows at a time. @param {string} pane */
export function showPane(pane) {
  document.body.dataset.pane = pane;
  remember({ pane });
  for (const tab of byId("tabs", HTMLElement).querySelectorAll("button")) {
    tab.ariaPressed = String(tab.dataset.pane === pane);
  }
}
