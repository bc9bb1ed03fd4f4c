// Where the reader is. The address names a place, as `#path=docs/a.md&lines=12-19`, `#path=docs/a.md&heading=setup`
// or `#index` do, and the entry in the history remembers how it was left.

import { byId } from "./dom.js";
import { t } from "./words.js";

/** @import {Citation, Place} from "./api.js" */
/** @typedef {{pane?: string, pin?: import("./pin.js").Pin, revision?: string, opening?: string}} Memory */

/** In characters. This much Chinese still fits in a request's query. */
const LONGEST_QUOTE = 1000;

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

/** @param {Place} place */
export function pathOf({ collection, path }) {
  return collection ? `${collection}://${path}` : path;
}

/** @param {Place} place @param {Record<string, string>} [rest] */
export function addressOfPlace(place, rest) {
  return addressOf(pathOf(place), { lines: lineRange(place.start_line, place.end_line), ...rest });
}

/** It holds the quote, so that it finds the evidence after the file has changed. @param {Citation} citation */
export function addressOfCitation(citation) {
  const start = [...citation.quote].slice(0, LONGEST_QUOTE).join("");
  return addressOfPlace(citation, { quote: start === citation.quote ? start : start.replace(/\w+$/, "") });
}

/** @param {Pick<Place, "page" | "cell" | "slide" | "sheet" | "row">} division */
export function nameOfDivision({ page, cell, slide, sheet, row }) {
  const names = [
    page && t("page {page}", { page }),
    cell && t("cell {cell}", { cell }),
    slide && t("slide {slide}", { slide }),
    sheet && t("sheet {sheet}", { sheet }),
    row && t("row {row}", { row }),
  ];
  return names.filter(Boolean).join(", ");
}

/** @param {Place} place */
export function nameOfPlace(place) {
  return [`${pathOf(place)}:${lineRange(place.start_line, place.end_line)}`, nameOfDivision(place)]
    .filter(Boolean)
    .join(", ");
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
