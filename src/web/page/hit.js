// A passage in a list: its heading, its place, and an excerpt with the matches marked.

import { languageOf, make } from "./dom.js";
import { addressOfPlace, nameOfPlace } from "./route.js";

/** @param {import("./api.js").Hit} hit @param {string} query The words to mark when it is opened. */
export function hitLink(hit, query) {
  const snippet = hit.snippet ?? [hit.text];
  return make(
    "a",
    { class: "hit", href: addressOfPlace(hit, query ? { q: query } : {}), lang: languageOf(snippet.join("")) },
    make("strong", {}, hit.title.replaceAll(" > ", " › ")),
    make("span", { class: "place" }, nameOfPlace(hit)),
    make("p", {}, ...snippet.map((part, at) => (at % 2 ? make("mark", {}, part) : part))),
  );
}
