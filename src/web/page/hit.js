// A passage in a list: its heading, its place, and an excerpt with the matches marked.

import { languageOf, make } from "./dom.js";
import { addressOfPlace, nameOfPlace } from "./route.js";

/** Keeps the address short, after a search for a pasted page. */
const LONGEST_QUERY = 200;

/** @param {import("./api.js").Hit} hit @param {string} query The words to mark when it is opened. */
export function hitLink(hit, query) {
  const snippet = hit.snippet ?? [hit.text];
  const start = query.slice(0, LONGEST_QUERY);
  // What matched may be another word than was typed, where kb has corrected a slip.
  const others = snippet.filter((part, at) => at % 2 && !start.toLowerCase().includes(part.toLowerCase()));
  const q = [start, ...new Set(others)].join(" ");
  return make(
    "a",
    { class: "hit", href: addressOfPlace(hit, q ? { q } : {}), lang: languageOf(snippet.join("")) },
    make("strong", {}, hit.title.replaceAll(" > ", " › ")),
    make("span", { class: "place" }, [nameOfPlace(hit), hit.date].filter(Boolean).join(" · ")),
    make("p", {}, ...snippet.map((part, at) => (at % 2 ? make("mark", {}, part) : part))),
  );
}
