// The tree of files. Only the rows in view exist as elements, so its size does not matter.

import { byId, icon, make } from "./dom.js";
import { addressOf, go } from "./route.js";
import { t } from "./words.js";

/** @typedef {{name: string, path: string, depth: number, children?: Map<string, Entry>, sorted?: Entry[],
 *   isSkipped?: boolean}} Entry */

const ROW_HEIGHT = 28;
const SPARE_ROWS = 10;
const tree = byId("tree", HTMLElement);
const list = byId("rows", HTMLElement);
const collator = new Intl.Collator(undefined, { numeric: true });

/** @type {Entry} */
let root = { name: "", path: "", depth: 0, children: new Map() };
/** @type {{entry: Entry, position: number, siblings: number}[]} */
let rows = [];
/** @type {Set<string>} */
const open = new Set();
let cursor = 0;
/** @type {string | null} */
let current = null;

/** Returns the folders, shallowest first. @param {string[]} paths @param {Set<string>} skipped */
export function setFiles(paths, skipped) {
  const before = root;
  const folders = [];
  root = { name: "", path: "", depth: 0, children: new Map() };
  for (const path of [...paths, ...skipped]) {
    let parent = root;
    const names = namesIn(path);
    for (const [at, name] of names.entries()) {
      let entry = parent.children?.get(name);
      if (!entry) {
        const children = at < names.length - 1 ? new Map() : undefined;
        const own = at ? `${parent.path}/${name}` : name;
        entry = { name: name.replace(/:\/$/, ""), path: own, depth: at + 1, children, isSkipped: skipped.has(own) };
        parent.children?.set(name, entry);
        if (children) folders.push(entry);
      }
      parent = entry;
    }
  }
  const isFirst = !sorted(root).some(({ path }) => before.children?.has(path));
  // A folder that is all there is needs no click.
  for (let only = root; isFirst && only.children?.size === 1; open.add(only.path)) [only] = only.children.values();
  if (isFirst) reveal(current);
  else layOut();
  return folders.sort((a, b) => a.depth - b.depth).map((folder) => folder.path);
}

/** A path outside the workspace keeps its leading slash, and `notes://a.md` starts with `notes:/`. @param {string} path */
function namesIn(path) {
  return path.split(/(?<!^)\/(?!\/)/);
}

/** Folders first, and then by name. @param {Entry | undefined} folder */
function sorted(folder) {
  if (!folder?.children) return [];
  return (folder.sorted ??= [...folder.children.values()].sort(
    (a, b) => Number(!a.children) - Number(!b.children) || collator.compare(a.name, b.name),
  ));
}

/** @param {string} folder */
export function entriesOf(folder) {
  /** @type {Entry | undefined} */
  let entry = root;
  for (const name of namesIn(folder)) if (name && name !== ".") entry = entry?.children?.get(name);
  return sorted(entry);
}

/** What to say of a filter's folder that holds no file, at the top or in a collection. @param {string} [folder] */
export function faultOfFolder(folder) {
  const tops = ["", ...sorted(root).flatMap(({ path }) => (path.endsWith(":/") ? `${path}/` : []))];
  const isUnknown = folder && rows.length > 0 && tops.every((top) => entriesOf(top + folder).length === 0);
  return isUnknown ? t("No indexed folder is called {folder}.", { folder }) : undefined;
}

/** @param {string | null} path */
export function reveal(path) {
  current = path;
  for (const slash of path?.matchAll(/\//g) ?? []) open.add(path?.slice(0, slash.index) ?? "");
  layOut();
  const at = rows.findIndex((row) => row.entry.path === path);
  if (at >= 0) moveTo(at);
}

function layOut() {
  rows = [];
  /** @param {Entry} folder */
  const add = (folder) => {
    const entries = sorted(folder);
    for (const [at, entry] of entries.entries()) {
      rows.push({ entry, position: at + 1, siblings: entries.length });
      if (entry.children && open.has(entry.path)) add(entry);
    }
  };
  add(root);
  cursor = Math.max(0, Math.min(cursor, rows.length - 1));
  list.style.height = `${rows.length * ROW_HEIGHT}px`;
  draw();
}

function draw() {
  const first = Math.max(0, Math.floor(tree.scrollTop / ROW_HEIGHT) - SPARE_ROWS);
  const shown = rows.slice(first, first + Math.ceil(tree.clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS);
  const elements = shown.map(({ entry, position, siblings }, offset) => {
    const row = make(
      "div",
      {
        id: `row-${first + offset}`,
        role: "treeitem",
        title: entry.path,
        "aria-level": entry.depth,
        "aria-posinset": position,
        "aria-setsize": siblings,
        "aria-selected": entry.path === current,
      },
      icon(entry.children ? "chevron" : entry.isSkipped ? "warning" : "file"),
      make("span", {}, entry.name),
      entry.isSkipped && make("small", {}, t("skipped")),
    );
    if (entry.children) row.ariaExpanded = String(open.has(entry.path));
    row.classList.toggle("cursor", first + offset === cursor);
    row.style.top = `${(first + offset) * ROW_HEIGHT}px`;
    row.style.paddingLeft = `${entry.depth * 14 - 6}px`;
    row.onclick = () => activate(first + offset);
    return row;
  });
  list.replaceChildren(...elements);
  tree.setAttribute("aria-activedescendant", list.querySelector(".cursor")?.id ?? "");
}

/** @param {number} at */
function moveTo(at) {
  cursor = Math.max(0, Math.min(at, rows.length - 1));
  const top = cursor * ROW_HEIGHT;
  tree.scrollTop = Math.min(top, Math.max(tree.scrollTop, top + 2 * ROW_HEIGHT - tree.clientHeight));
  draw();
}

/** @param {number} at */
function activate(at) {
  const { path, children } = rows[at].entry;
  cursor = at;
  if (!children) return go(addressOf(path));
  if (!open.delete(path)) open.add(path);
  layOut();
}

tree.addEventListener("keydown", (event) => {
  if (!rows.length || event.altKey || event.ctrlKey || event.metaKey) return;
  const { path, children, depth } = rows[cursor].entry;
  const isOpen = children && open.has(path);
  const parent = () => rows.findLastIndex((row, at) => at < cursor && row.entry.depth < depth);
  const page = Math.floor(tree.clientHeight / ROW_HEIGHT);
  /** @type {Record<string, () => void>} */
  const actions = {
    ArrowDown: () => moveTo(cursor + 1),
    ArrowUp: () => moveTo(cursor - 1),
    ArrowRight: () => (isOpen ? moveTo(cursor + 1) : children && activate(cursor)),
    ArrowLeft: () => (isOpen ? activate(cursor) : depth > 1 && moveTo(parent())),
    PageDown: () => moveTo(cursor + page),
    PageUp: () => moveTo(cursor - page),
    Home: () => moveTo(0),
    End: () => moveTo(rows.length),
    Enter: () => activate(cursor),
  };
  if (!Object.hasOwn(actions, event.key)) return;
  event.preventDefault();
  actions[event.key]();
});
tree.addEventListener("scroll", draw);
new ResizeObserver(draw).observe(tree);
