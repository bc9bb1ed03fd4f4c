// Ties the panes to the address, to the keyboard, and to the index as it changes.

import { follow, get } from "./api.js";
import { setModel } from "./assistant.js";
import { byId, counted, emptyState, make, showPane } from "./dom.js";
import { openDocument, showInstead } from "./reader.js";
import { currentRoute, go } from "./route.js";
import { search, suggestFolders } from "./search.js";
import { indexPage, showInBar } from "./status.js";
import { reveal, setFiles } from "./tree.js";

/** The index's page costs the server a scan, so it follows progress no faster than this. */
const INDEX_PAGE_REST_MS = 2000;

/** @type {import("./api.js").IndexState | undefined} */
let state;
/** @type {number | undefined} */
let indexPageTimer;

async function showRoute(isRefresh = false) {
  const { path, isIndex } = currentRoute();
  document.title = [isIndex ? "The index" : path?.split("/").pop(), "kb"].filter(Boolean).join(" · ");
  if (!isRefresh) reveal(path);
  if (path) return openDocument({ isRefresh });
  if (!state) return;
  const content = isIndex && !state.error ? await indexPage(state) : welcome(state);
  if (currentRoute().isIndex === isIndex && !currentRoute().path) showInstead(content);
}

/** @param {import("./api.js").IndexState} state */
function welcome({ error, files }) {
  if (error?.startsWith("nothing is indexed") || files === 0) {
    const advice = make(
      "p",
      {},
      "Run ",
      make("code", {}, "kb index PATH"),
      " in this workspace. The files will appear here.",
    );
    return emptyState("folder", "Nothing is indexed yet", advice);
  }
  if (error) return emptyState("warning", "The index cannot be read", make("p", {}, error));
  if (files === undefined) return emptyState("folder", "Opening the index…");
  const keys = [
    ["/", "Search"],
    ["f", "Browse the files"],
    ["a", "Ask a question"],
  ];
  const shortcuts = keys.map(([key, action]) => make("li", {}, action, make("kbd", {}, key)));
  return emptyState("file", `${counted(files, "file")} to read, search and ask`, make("ul", {}, ...shortcuts));
}

/** @param {import("./api.js").IndexState} next */
async function onState(next) {
  const last = state;
  state = next;
  byId("offline", HTMLElement).hidden = true;
  byId("workspace", HTMLElement).textContent = next.workspace.split("/").pop() ?? "";
  byId("no-files", HTMLElement).hidden = next.files !== 0 && !next.error;
  showInBar(next);
  setModel(next.llm);
  if (!last || last.revision !== next.revision || last.error !== next.error) {
    // The first news of the index says nothing new about a document that is loading already.
    if (last?.revision || last?.error || !currentRoute().path) showRoute(true);
    search(["hybrid"]);
  } else if (currentRoute().isIndex) {
    indexPageTimer ??= setTimeout(() => {
      indexPageTimer = undefined;
      showRoute(true);
    }, INDEX_PAGE_REST_MS);
  }
  if (last?.listing !== next.listing) {
    const { files } = await get("files").catch(() => ({ files: [] }));
    if (state.listing === next.listing) suggestFolders(setFiles(files));
  }
}

window.addEventListener("hashchange", () => {
  showPane("reader");
  showRoute();
});

document.addEventListener("click", (event) => {
  const link = event.target instanceof Element && event.target.closest("a[href^='#']");
  if (!(link instanceof HTMLAnchorElement) || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(link.hash);
});

/** Each key's pane, and what it focuses there. */
const SHORTCUTS = new Map([
  ["/", ["browse", "query"]],
  ["f", ["browse", "tree"]],
  ["d", ["reader", "sheet"]],
  ["a", ["assistant", "question"]],
]);

document.addEventListener("keydown", (event) => {
  const isTyping = event.target instanceof HTMLInputElement || event.target instanceof HTMLTextAreaElement;
  if (event.key === "Escape") byId("quote", HTMLElement).hidden = true;
  const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
  const key = hasModifier ? event.key === "k" && !event.altKey && "/" : !isTyping && event.key;
  const [pane, id] = SHORTCUTS.get(key || "") ?? [];
  if (!id) return;
  event.preventDefault();
  showPane(pane);
  const target = byId(id, HTMLElement);
  (target.hidden ? byId("query", HTMLElement) : target).focus();
  if (target instanceof HTMLInputElement) target.select();
});

for (const tab of byId("tabs", HTMLElement).querySelectorAll("button")) {
  tab.onclick = () => showPane(tab.dataset.pane ?? "reader");
}

const root = document.documentElement;
root.style.colorScheme = localStorage.getItem("theme") ?? "";
byId("theme", HTMLElement).onclick = () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const wanted = (root.style.colorScheme || system) === "dark" ? "light" : "dark";
  // Choosing what the system has is choosing to follow it.
  root.style.colorScheme = wanted === system ? "" : wanted;
  localStorage.setItem("theme", root.style.colorScheme);
};

showPane(location.hash ? "reader" : "browse");
showRoute();
follow(onState, () => {
  byId("offline", HTMLElement).hidden = false;
  showInBar(null);
});
