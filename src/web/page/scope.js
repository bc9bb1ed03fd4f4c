// What searches and questions draw on: the collections that are ticked, and the filters.

import { byId, make } from "./dom.js";
import { dismissNotice, notify } from "./notices.js";
import { t } from "./words.js";

const MOST_SUGGESTED_FOLDERS = 1000;
const form = byId("filters", HTMLFormElement);
const toggle = byId("show-filters", HTMLElement);
const boxes = byId("collections", HTMLElement);
const fields = [...form.querySelectorAll("input")];

/** @type {Record<string, string>} */
const kept = JSON.parse(sessionStorage.getItem("filters") ?? "{}");
let ticked = sessionStorage.getItem("collections") ?? "";
/** What kb was started with, which is ticked until something else is. @type {string[]} */
let usual = [];

/** Sends `filters` and `collections` as they change. */
export const scope = new EventTarget();

/** The names with commas between them, or none for what kb was started with. */
export function collectionsInUse() {
  return ticked;
}

/** Those that are set, by their names in the API. */
export function filters() {
  return Object.fromEntries(fields.map(({ name, value }) => [name, value.trim()]).filter(([, value]) => value));
}

/** Each collection and filter in use, as a person reads it. */
export function describeScope() {
  const set = fields.filter(({ value }) => value.trim());
  return [ticked, ...set.map((field) => `${field.labels?.[0].textContent?.trim()} ${field.value.trim()}`)].filter(
    Boolean,
  );
}

export function clearScope() {
  form.reset();
  noteFilters();
  choose([]);
}

/** Has a box for each that there is, and drops those that are gone. @param {import("./api.js").IndexState} state */
export function offerCollections({ collections, own_name, usual_names }) {
  const names = [...new Set([...(own_name ? [own_name] : []), ...collections])];
  const offer = JSON.stringify([names, own_name, usual_names]);
  if (boxes.dataset.offer === offer) return;
  [boxes.dataset.offer, usual] = [offer, usual_names];
  for (const label of boxes.querySelectorAll("label")) label.remove();
  for (const value of names) {
    const remark = value === own_name && make("small", {}, t("this folder"));
    boxes.append(make("label", {}, make("input", { type: "checkbox", value }), value, " ", remark));
  }
  boxes.hidden = collections.length === 0;

  const chosen = ticked ? ticked.split(",") : [];
  for (const name of chosen) {
    if (!names.includes(name)) notify(t("The collection {name} is gone, so it is no longer searched.", { name }));
  }
  choose(chosen.filter((name) => names.includes(name)));
}

export function dropFolder() {
  notify(t("The folder {folder} is gone, so its filter is cleared.", { folder: filters().folder }));
  for (const field of fields) if (field.name === "folder") field.value = "";
  noteFilters();
}

/** @param {string[]} folders */
export function suggestFolders(folders) {
  const options = folders.slice(0, MOST_SUGGESTED_FOLDERS).map((value) => make("option", { value }));
  byId("folders", HTMLElement).replaceChildren(...options);
}

/** @param {string[]} chosen */
function choose(chosen) {
  const isUsual = chosen.length === 0 || chosen.toSorted().join() === usual.toSorted().join();
  for (const box of boxes.querySelectorAll("input")) box.checked = (isUsual ? usual : chosen).includes(box.value);
  const names = isUsual ? "" : chosen.join();
  if (names === ticked) return;
  sessionStorage.setItem("collections", (ticked = names));
  scope.dispatchEvent(new Event("collections"));
}

function noteFilters() {
  sessionStorage.setItem("filters", JSON.stringify(filters()));
  toggle.classList.toggle("in-use", Object.keys(filters()).length > 0);
  scope.dispatchEvent(new Event("filters"));
}

boxes.onchange = () => {
  dismissNotice();
  choose([...boxes.querySelectorAll("input")].filter((box) => box.checked).map((box) => box.value));
};
form.addEventListener("input", (event) => (event instanceof InputEvent && event.isComposing) || noteFilters());
form.addEventListener("compositionend", noteFilters);
toggle.onclick = () => {
  form.hidden = !form.hidden;
  toggle.ariaExpanded = String(!form.hidden);
};

for (const field of fields) field.value = kept[field.name] ?? "";
noteFilters();
