// Links to the evidence. Each shows its quote while it is pointed at or focused.

import { byId, languageOf, make } from "./dom.js";
import { addressOfPlaces, nameOfDivision, nameOfPlace, pathOf } from "./route.js";
import { t } from "./words.js";

/** @import {Citation, Cited} from "./api.js" */

/** After one sentence. More are joined, as the rows of a sum are. */
const MOST_MARKERS = 2;
const tooltip = byId("quote", HTMLElement);

/** What a sentence is, where no file states it. Each has a sign of its own, so that colour is not needed. */
const KINDS = new Map([
  ["computed", { sign: "=", name: t("computed"), meaning: t("kb worked this out from the cited lines") }],
  ["conclusion", { sign: "∴", name: t("conclusion"), meaning: t("The model's own, from the other sentences") }],
  ["unchecked", { sign: "?", name: t("unchecked"), meaning: t("This cites nothing") }],
]);

/** Each with what finds it again after an edit. @param {Cited} cited @returns {Citation[]} */
export function citationsOf({ citations, bearings }) {
  return citations.map((citation) => ({
    ...citation,
    anchor: bearings?.anchors[citation.id],
    revision: bearings?.revisions[pathOf(citation)],
  }));
}

/** Those that follow each other in one file, page or sheet go together. @param {Citation[]} citations */
function runsOf(citations) {
  /** @param {Citation} citation */
  const keyOf = (citation) => pathOf(citation) + nameOfDivision(citation);
  /** @type {Citation[][]} */
  const runs = [];
  for (const [at, citation] of citations.entries()) {
    const before = citations[at - 1];
    const goesOn = before?.id === citation.id - 1 && before.revision && keyOf(before) === keyOf(citation);
    if (goesOn) runs.at(-1)?.push(citation);
    else runs.push([citation]);
  }
  return runs;
}

/** @param {Citation[]} run */
function idsOf(run) {
  return run.length > 1 ? `${run[0].id}–${run.at(-1)?.id}` : `${run[0].id}`;
}

/** @param {Citation[]} citations */
export function sourceList(citations) {
  const links = runsOf(citations).map((run) => {
    const [first, ...others] = run;
    return citing(run, "source-link", make("b", {}, idsOf(run)), " ", make("span", {}, nameOfPlace(first, ...others)));
  });
  return links.length > 0 && make("div", { class: "sources" }, ...links);
}

/** Makes links of the markers that the server has pointed out. @param {HTMLElement} text @param {Citation[]} citations */
export function linkMarkers(text, citations) {
  for (const marker of text.querySelectorAll("[data-marker]")) {
    const label = marker.getAttribute("data-marker") ?? "";
    const kind = KINDS.get(label);
    if (kind) {
      const attributes = { class: `kind ${label}`, "data-sign": kind.sign, title: kind.meaning };
      marker.replaceWith(make("span", attributes, kind.name));
      continue;
    }
    // A marker does not start a line.
    if (marker.previousSibling instanceof Text) marker.previousSibling.data = marker.previousSibling.data.trimEnd();
    const cited = citedBy(marker, citations);
    const runs = cited.length > MOST_MARKERS ? runsOf(cited) : cited.map((citation) => [citation]);
    const links = runs.map((run) => citing(run, "marker", idsOf(run)));
    marker.replaceWith(...(links.length ? links : [make("span", { class: "marker" }, label)]));
  }
}

/** @param {Element} marker @param {Citation[]} citations */
export function citedBy(marker, citations) {
  const ids = marker.getAttribute("data-marker")?.split(" ").map(Number);
  return citations.filter(({ id }) => ids?.includes(id));
}

/** @param {Citation[]} cited @param {string} className @param {import("./dom.js").Child[]} children */
function citing(cited, className, ...children) {
  const [first, ...others] = cited;
  const [place, quote] = [nameOfPlace(first, ...others), cited.map((citation) => citation.quote).join("\n")];
  const attributes = {
    class: className,
    href: addressOfPlaces(first, cited),
    "aria-label": t("Citation {id}: {place}", { id: idsOf(cited), place }),
    "aria-describedby": "quote",
  };
  const link = make("a", attributes, ...children);
  link.onmouseenter = link.onfocus = () => {
    tooltip.replaceChildren(
      make("span", { class: "place" }, place),
      make("blockquote", { lang: languageOf(quote) }, quote),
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

document.addEventListener("keydown", (event) => event.key === "Escape" && (tooltip.hidden = true));
