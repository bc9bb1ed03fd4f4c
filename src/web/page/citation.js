// Links to the evidence. Each shows its quote while it is pointed at or focused.

import { byId, languageOf, make } from "./dom.js";
import { addressOfCitation, nameOfPlace } from "./route.js";
import { t } from "./words.js";

/** @import {Citation} from "./api.js" */

const tooltip = byId("quote", HTMLElement);

/** @param {Citation[]} citations */
export function sourceList(citations) {
  const links = citations.map((citation) =>
    citing(citation, "source-link", make("b", {}, String(citation.id)), " ", make("span", {}, nameOfPlace(citation))),
  );
  return links.length > 0 && make("div", { class: "sources" }, ...links);
}

/** Makes links of the markers that the server has pointed out. @param {HTMLElement} text @param {Citation[]} citations */
export function linkMarkers(text, citations) {
  for (const marker of text.querySelectorAll("[data-marker]")) {
    const name = marker.getAttribute("data-marker");
    const citation = citations.find(({ id }) => String(id) === name);
    // A marker does not start a line.
    if (citation && marker.previousSibling instanceof Text)
      marker.previousSibling.data = marker.previousSibling.data.trimEnd();
    if (citation) marker.replaceWith(citing(citation, "marker", String(citation.id)));
    else if (name === "unchecked" || name === "conclusion" || name === "computed")
      marker.replaceWith(make("span", { class: "unchecked" }, t(name)));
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

/** @param {Citation} citation @param {string} className @param {import("./dom.js").Child[]} children */
function citing(citation, className, ...children) {
  const attributes = {
    class: className,
    href: addressOfCitation(citation),
    "aria-label": t("Citation {id}: {place}", { id: citation.id, place: nameOfPlace(citation) }),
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

document.addEventListener("keydown", (event) => event.key === "Escape" && (tooltip.hidden = true));
