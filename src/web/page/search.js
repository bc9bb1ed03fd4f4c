// Search as you type: keyword hits at once, then the full ranking once the typing rests.

import { get } from "./api.js";
import { byId, counted, isComposing, languageOf, make, messageOf } from "./dom.js";
import { addressOfPlace, nameOfPlace } from "./route.js";

const HITS = "20";
const REST_MS = 250;
const MOST_SUGGESTED_FOLDERS = 1000;
const query = byId("query", HTMLInputElement);
const folder = byId("folder", HTMLInputElement);
const list = byId("hits", HTMLElement);
const state = byId("search-state", HTMLElement);

let running = new AbortController();
/** The address of the hit that the arrow keys have reached, which stays chosen when the ranking changes. */
let chosen = "";

/** @param {string[]} folders */
export function suggestFolders(folders) {
  const options = folders.slice(0, MOST_SUGGESTED_FOLDERS).map((value) => make("option", { value }));
  byId("folders", HTMLElement).replaceChildren(...options);
}

/** @param {string[]} [modes] */
export async function search(modes = ["keyword", "hybrid"]) {
  running.abort();
  const { signal } = (running = new AbortController());
  const q = query.value.trim();
  list.hidden = byId("folder-field", HTMLElement).hidden = !q;
  byId("tree", HTMLElement).hidden = Boolean(q);
  query.ariaExpanded = String(Boolean(q));
  if (!q) return show([], "");

  const within = folder.value.trim();
  try {
    for (const mode of modes) {
      const { hits } = await get("search", { q, mode, n: HITS, ...(within && { folder: within }) }, signal);
      const nothing = `Nothing matches${within ? ` in ${within}` : ""}. Try other words.`;
      if (mode === "hybrid") return show(hits, hits.length ? counted(hits.length, "passage") : nothing);
      show(hits, hits.length ? "By keyword; ranking…" : "Searching by meaning…");
      await new Promise((resolve) => setTimeout(resolve, REST_MS));
    }
  } catch (error) {
    if (!signal.aborted) show([], `The search failed: ${messageOf(error)}`);
  }
}

/** @param {import("./api.js").Hit[]} hits @param {string} summary */
function show(hits, summary) {
  state.textContent = summary;
  const options = hits.map((hit, at) => {
    const parts = hit.snippet.map((part, at) => (at % 2 ? make("mark", {}, part) : part));
    const option = make(
      "a",
      {
        id: `hit-${at}`,
        role: "option",
        href: addressOfPlace(hit),
        tabindex: -1,
        lang: languageOf(hit.snippet.join("")),
      },
      make("strong", {}, hit.title.replaceAll(" > ", " › ")),
      make("span", { class: "place" }, nameOfPlace(hit)),
      make("p", {}, ...parts),
    );
    option.onclick = () => choose(option);
    return option;
  });
  list.replaceChildren(...options);
  mark(options.find((option) => option.hash === chosen) ?? options[0]);
}

/** @param {HTMLAnchorElement} option */
function choose(option) {
  chosen = option.hash;
  mark(option);
}

/** @param {HTMLAnchorElement | undefined} option */
function mark(option) {
  for (const other of list.children) other.ariaSelected = String(other === option);
  query.setAttribute("aria-activedescendant", option?.id ?? "");
  option?.scrollIntoView({ block: "nearest" });
}

for (const field of [query, folder]) {
  /** @param {Event} event */
  const onTyped = (event) => {
    if (event instanceof InputEvent && event.isComposing) return;
    chosen = "";
    search();
  };
  field.addEventListener("input", onTyped);
  field.addEventListener("compositionend", onTyped);
}

query.addEventListener("keydown", (event) => {
  if (isComposing(event)) return;
  const options = [...list.querySelectorAll("a")];
  const at = options.findIndex((option) => option.ariaSelected === "true");
  if (event.key === "Enter") options[at]?.click();
  else if (event.key === "ArrowDown" && list.hidden) byId("tree", HTMLElement).focus();
  else if (event.key === "ArrowDown" && options[at + 1]) choose(options[at + 1]);
  else if (event.key === "ArrowUp" && options[at - 1]) choose(options[at - 1]);
  else return;
  event.preventDefault();
});
