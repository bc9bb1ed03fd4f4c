// Beside the document: its headings or pages, and the notes that are linked with it or near it in meaning.

import { get } from "./api.js";
import { byId, caution, make, message, messageOf } from "./dom.js";
import { addressOf, addressOfPlace, nameOfDivision, nameOfPlace, pathOf } from "./route.js";
import { collectionsInUse } from "./scope.js";
import { t, told } from "./words.js";

/** @import {Doc, Hit} from "./api.js" */

const panel = byId("outline", HTMLElement);
const headings = byId("headings", HTMLElement);
const related = byId("related", HTMLElement);
const toggle = byId("show-outline", HTMLElement);

let loading = new AbortController();

export function hideOutline() {
  loading.abort();
  panel.hidden = true;
}

/** @param {Doc} doc */
export function showOutline(doc) {
  const top = Math.min(...doc.outline.map((heading) => heading.level));
  const titles = doc.outline
    .filter(({ level, text }) => level <= top + 2 && text.trim())
    .map(({ level, text, slug }) =>
      make("a", { href: addressOf(doc.path, { heading: slug }), "data-depth": level - top }, text),
    );
  const pages = doc.divisions
    .filter((division) => division.page || division.sheet)
    .map((page) => {
      /** @type {Record<string, string>} */
      const place = page.page ? { heading: `page=${page.page}` } : { lines: String(page.line) };
      return make("a", { href: addressOf(doc.path, place) }, page.sheet ?? nameOfDivision(page));
    });
  headings.replaceChildren(...section(t("Outline"), titles.length + pages.length > 1 ? [...titles, ...pages] : []));
  if (related.dataset.path !== doc.path) related.replaceChildren();
  related.dataset.path = doc.path;
  // Whether it shows does not wait for the related notes, so that the text does not move when they come.
  panel.hidden = toggle.hidden = doc.is_code;
  loading.abort();
  if (!doc.is_code) showRelated(doc.path, (loading = new AbortController()).signal);
}

/** @param {string} path @param {AbortSignal} signal */
async function showRelated(path, signal) {
  /** @param {Hit} hit */
  const name = (hit) => hit.path.slice(hit.path.lastIndexOf("/") + 1);
  /** @param {Hit} hit */
  const toLines = (hit) => make("a", { href: addressOfPlace(hit), title: nameOfPlace(hit) }, name(hit));
  /** @param {Hit} hit */
  const toFile = (hit) => make("a", { href: addressOf(pathOf(hit)), title: pathOf(hit) }, name(hit));
  try {
    const found = await get("related", { path, in: collectionsInUse() }, signal);
    const sections = [
      ...section(t("Links here"), found.links_here.map(toLines)),
      ...section(t("Links from here"), found.links_from_here.map(toFile)),
      ...section(t("Similar"), found.similar.map(toLines)),
    ];
    if (!sections.length) sections.push(make("p", {}, t("No related notes")));
    related.replaceChildren(...sections, ...(found.warnings ?? []).map(told).map(caution));
  } catch (error) {
    if (!signal.aborted) related.replaceChildren(make("p", {}, message(messageOf(error))));
  }
}

/** @param {string} title @param {HTMLElement[]} links */
function section(title, links) {
  return links.length ? [make("section", { "aria-label": title }, make("h2", {}, title), ...links)] : [];
}

/** Where there is no room beside the document, the panel opens over it. @param {boolean} isOpen */
function open(isOpen) {
  toggle.ariaExpanded = String(panel.classList.toggle("open", isOpen));
}

toggle.onclick = () => open(toggle.ariaExpanded !== "true");
window.addEventListener("popstate", () => open(false));
byId("sheet", HTMLElement).addEventListener("pointerdown", () => open(false));
document.addEventListener("keydown", (event) => event.key === "Escape" && open(false));
