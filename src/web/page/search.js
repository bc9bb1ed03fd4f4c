// Search as you type: keyword hits at once, then the full ranking once the typing rests.

import { Refusal, get } from "./api.js";
import { byId, caution, footnote, isComposing, message, messageOf } from "./dom.js";
import { describeEditions } from "./edition.js";
import { hitLink } from "./hit.js";
import { pathOf, showPane } from "./route.js";
import { collectionsInUse, filters, scope } from "./scope.js";
import { skippedLike, skippedLink } from "./skipped.js";
import { faultOfFolder } from "./tree.js";
import { t, told } from "./words.js";

/** @import {Hit} from "./api.js" */

const HITS = 20;
const REST_MS = 250;
const query = byId("query", HTMLInputElement);
const list = byId("hits", HTMLElement);
const state = byId("search-state", HTMLElement);

let running = new AbortController();
/** The key of the hit that the reader has picked, which stays picked when the ranking changes. */
let chosen = "";
/** Whether the list still shows an earlier query's hits, or none while some may come. */
let isStale = false;
/** Enter has been pressed, and waits for the hits. */
let opensFirst = false;
/** A hit that is replaced between the press and the release would get no click. @type {Promise<unknown>} */
let release = Promise.resolve();

/** @param {string[]} [modes] */
export async function search(modes = ["keyword", "hybrid"]) {
  running.abort();
  const { signal } = (running = new AbortController());
  const [q, narrowing] = [query.value.trim(), filters()];
  const isSearching = Boolean(q) || Object.keys(narrowing).length > 0;
  list.hidden = !isSearching;
  byId("tree", HTMLElement).hidden = byId("left-out", HTMLElement).hidden = isSearching;
  query.ariaExpanded = String(isSearching);
  if (!isSearching) return conclude("");
  const fault = faultOfFolder(narrowing.folder);
  if (fault) return conclude(fault);
  try {
    for (const mode of modes) {
      const parameters = { q, mode, n: HITS, in: collectionsInUse(), ...narrowing };
      const { hits, warnings = [] } = await get("search", parameters, signal);
      await release;
      signal.throwIfAborted();
      show(hits, q);
      if (mode === "keyword") {
        state.replaceChildren(hits.length ? t("By keyword; ranking…") : t("Searching by meaning…"));
        await new Promise((resolve) => setTimeout(resolve, REST_MS));
        continue;
      }
      const nothing = Object.keys(narrowing).length
        ? t("Nothing matches with these filters.")
        : t("Nothing matches. Try other words.");
      const summary = hits.length ? t("{count} {passage|passages}", { count: hits.length }) : nothing;
      state.replaceChildren(
        summary,
        ...skippedLike(q),
        ...(hits.length ? [] : skippedLink()),
        ...warnings.map(told).map(caution),
        ...editionsOf(hits).map(footnote),
      );
      isStale = opensFirst = false;
    }
  } catch (error) {
    if (signal.aborted) return;
    const isMistake = error instanceof Refusal && error.status === 400;
    conclude(isMistake ? error.message : t("The search failed: {cause}", { cause: messageOf(error) }));
  }
}

/** @param {string} words */
export function searchFor(words) {
  showPane("browse");
  query.value = words;
  query.dispatchEvent(new Event("input"));
  query.focus();
}

/** @param {Hit[]} hits */
function editionsOf(hits) {
  const entries = hits.flatMap(({ collection, snapshot }) => (snapshot ? [[collection, snapshot]] : []));
  return describeEditions(Object.fromEntries(entries));
}

/** Ends a search that has no hits to show. @param {string} reason */
function conclude(reason) {
  show([], "");
  state.replaceChildren(message(reason));
  isStale = opensFirst = false;
}

/** @param {Hit[]} hits @param {string} q */
function show(hits, q) {
  const before = options().find((option) => option.offsetTop + option.offsetHeight > list.scrollTop);
  const [top, offset] = [list.scrollTop, before ? before.offsetTop - list.scrollTop : 0];
  /** @type {string[]} */
  const keys = [];
  const links = hits.map((hit, at) => {
    // Not by its lines, which change when the file is edited.
    const key = `${pathOf(hit)}\n${hit.title}`;
    const link = Object.assign(hitLink(hit, q), { id: `hit-${at}`, role: "option", tabIndex: -1 });
    link.dataset.key = `${key}\n${keys.filter((known) => known === key).length}`;
    keys.push(key);
    link.onclick = () => choose(link);
    return link;
  });
  list.replaceChildren(...links);
  select(links.find((link) => link.dataset.key === chosen) ?? links[0]);
  const same = links.find((link) => link.dataset.key === before?.dataset.key);
  list.scrollTop = isStale || top === 0 ? 0 : same ? same.offsetTop - offset : top;
  isStale &&= links.length === 0;
  if (opensFirst && links.length) open(links[0]);
}

function options() {
  return [...list.querySelectorAll("a")];
}

/** @param {HTMLAnchorElement} option */
function choose(option) {
  chosen = option.dataset.key ?? "";
  select(option);
  option.scrollIntoView({ block: "nearest" });
}

/** @param {HTMLAnchorElement | undefined} option */
function select(option) {
  for (const other of list.children) other.ariaSelected = String(other === option);
  for (const owner of [query, list]) owner.setAttribute("aria-activedescendant", option?.id ?? "");
}

/** @param {HTMLAnchorElement} option */
function open(option) {
  opensFirst = false;
  option.click();
  byId("sheet", HTMLElement).focus();
}

/** @param {Event} event */
function onChange(event) {
  if (event instanceof InputEvent && event.isComposing) return;
  sessionStorage.setItem("query", query.value);
  [chosen, isStale, opensFirst] = ["", true, false];
  search();
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (isComposing(event)) return;
  const all = isStale ? [] : options();
  const at = all.findIndex((option) => option.ariaSelected === "true");
  if (event.key === "Enter" && all[at]) open(all[at]);
  else if (event.key === "Enter") opensFirst = isStale;
  else if (event.key === "ArrowDown" && list.hidden) byId("tree", HTMLElement).focus();
  else if (event.key === "ArrowDown" && all[at + 1]) choose(all[at + 1]);
  else if (event.key === "ArrowUp" && all[at - 1]) choose(all[at - 1]);
  else return;
  event.preventDefault();
}

query.value = sessionStorage.getItem("query") ?? "";
query.addEventListener("input", onChange);
query.addEventListener("compositionend", onChange);
query.addEventListener("keydown", onKey);
list.addEventListener("keydown", onKey);
list.addEventListener("pointerdown", ({ button }) => {
  if (button !== 0) return;
  release = new Promise((resolve) => {
    for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => setTimeout(resolve), { once: true });
  });
});
scope.addEventListener("filters", onChange);
