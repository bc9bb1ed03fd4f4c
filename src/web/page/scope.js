// What searches and questions draw on: the collections that are ticked, and the filters.

import { byId, make } from "./dom.js";

const MOST_SUGGESTED_FOLDERS = 1000;
const form = byId("filters", HTMLFormElement);
const toggle = byId("show-filters", HTMLElement);
const boxes = byId("collections", HTMLElement);
const fields = [...form.querySelectorAll("input")];

/** @type {Record<string, string>} */
const kept = JSON.parse(sessionStorage.getItem("filters") ?? "{}");
let ticked = sessionStorage.getItem("collections") ?? "";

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
  tick("");
}

/** @param {string[]} names */
export function offerCollections(names) {
  if (boxes.dataset.names === names.join()) return;
  boxes.dataset.names = names.join();
  for (const label of boxes.querySelectorAll("label")) label.remove();
  boxes.append(...names.map((value) => make("label", {}, make("input", { type: "checkbox", value }), value)));
  boxes.hidden = names.length === 0;
  tick(ticked);
}

/** @param {string[]} folders */
export function suggestFolders(folders) {
  const options = folders.slice(0, MOST_SUGGESTED_FOLDERS).map((value) => make("option", { value }));
  byId("folders", HTMLElement).replaceChildren(...options);
}

/** @param {string} names */
function tick(names) {
  for (const box of boxes.querySelectorAll("input")) box.checked = names.split(",").includes(box.value);
  if (names === ticked) return;
  sessionStorage.setItem("collections", (ticked = names));
  scope.dispatchEvent(new Event("collections"));
}

function noteFilters() {
  sessionStorage.setItem("filters", JSON.stringify(filters()));
  toggle.classList.toggle("in-use", Object.keys(filters()).length > 0);
  scope.dispatchEvent(new Event("filters"));
}

boxes.onchange = () =>
  tick(
    [...boxes.querySelectorAll("input")]
      .filter((box) => box.checked)
      .map((box) => box.value)
      .join(),
  );
form.addEventListener("input", (event) => (event instanceof InputEvent && event.isComposing) || noteFilters());
form.addEventListener("compositionend", noteFilters);
toggle.onclick = () => {
  form.hidden = !form.hidden;
  toggle.ariaExpanded = String(!form.hidden);
};

for (const field of fields) field.value = kept[field.name] ?? "";
noteFilters();
