// A click on a name in code shows where it is defined and used, in a drawer under the document.

import { get } from "./api.js";
import { byId, caution, make, message, messageOf } from "./dom.js";
import { hitLink } from "./hit.js";
import { currentRoute } from "./route.js";
import { collectionsInUse } from "./scope.js";
import { t, told } from "./words.js";

/** @import {Hit} from "./api.js" */

const MOST_LISTED = 200;
const NAME = /[\p{L}_$][\p{L}\p{N}_$]*/gu;
const sheet = byId("sheet", HTMLElement);
const drawer = byId("symbol", HTMLElement);
const list = byId("occurrences", HTMLElement);

let loading = new AbortController();

/** The name under a click, which has put the caret there. @param {MouseEvent} event */
function nameAt(event) {
  const selection = getSelection();
  const line = event.target instanceof Element && event.target.closest(".code .text");
  if (!line || !selection?.isCollapsed || !selection.anchorNode || !line.contains(selection.anchorNode)) return;
  if (selection.anchorNode.parentElement?.closest(".keyword, .comment, .string, .number")) return;
  const before = new Range();
  before.setStart(line, 0);
  before.setEnd(selection.anchorNode, selection.anchorOffset);
  const at = before.toString().length;
  return [...(line.textContent ?? "").matchAll(NAME)].find(
    (name) => name.index <= at && at <= name.index + name[0].length,
  )?.[0];
}

/** @param {string} name */
async function show(name) {
  loading.abort();
  const { signal } = (loading = new AbortController());
  /** @param {string} title @param {Hit[]} hits */
  const section = (title, hits) => {
    const links = hits.slice(0, MOST_LISTED).map((hit) => hitLink(hit, name));
    const rest = hits.length > MOST_LISTED && t("`kb symbol {name}` lists them all.", { name });
    return make("section", { "aria-label": title }, make("h3", {}, title), ...links, rest && message(rest));
  };
  try {
    const parameters = { name, path: currentRoute().path ?? "", in: collectionsInUse() };
    const { definitions, uses, warnings } = await get("symbol", parameters, signal);
    list.replaceChildren(
      ...warnings.map(told).map(caution),
      section(t("{count} {definition|definitions}", { count: definitions.length }), definitions),
      section(t("{count} {use|uses}", { count: uses.length }), uses),
    );
  } catch (error) {
    if (signal.aborted) return;
    list.replaceChildren(make("p", {}, message(messageOf(error))));
  }
  byId("symbol-name", HTMLElement).textContent = name;
  drawer.hidden = false;
  list.scrollTop = 0;
}

function close() {
  loading.abort();
  if (drawer.contains(document.activeElement)) sheet.focus();
  drawer.hidden = true;
}

sheet.addEventListener("click", (event) => {
  const name = nameAt(event);
  // The second click of a double-click is for selecting the name.
  if (event.detail > 1) loading.abort();
  else if (name) show(name);
});
byId("close-symbol", HTMLElement).onclick = close;
document.addEventListener("keydown", (event) => event.key === "Escape" && close());
