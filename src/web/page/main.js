// Ties the panes to the address, and to the index as it changes.

import "./controls.js";
import "./symbols.js";
import "./verify.js";
import { Refusal, follow, get, usualState } from "./api.js";
import { setModel } from "./assistant.js";
import { byId, message } from "./dom.js";
import { showDownload } from "./notices.js";
import { folderPage, welcome } from "./overview.js";
import { openDocument, rememberPlace, showInstead } from "./reader.js";
import { currentRoute, go, memory, showPane } from "./route.js";
import { collectionsInUse, dropFolder, filters, offerCollections, scope, suggestFolders } from "./scope.js";
import { search } from "./search.js";
import { readIndexes, skippedFiles, skippedLink } from "./skipped.js";
import { indexPage, restartFigure, showInBar } from "./status.js";
import { faultOfFolder, reveal, setFiles } from "./tree.js";
import { t } from "./words.js";

/** @import {IndexState} from "./api.js" */

/** No event tells of a file that is skipped by its name, so the index's page asks again, though each time costs a scan. */
const INDEX_PAGE_REST_MS = 2000;
const banner = byId("offline", HTMLElement);

/** @type {IndexState | undefined} */
let state;
/** Whether news may have been missed, such as of a restart, after which images and originals have new addresses. */
let wasAway = false;
let following = new AbortController();
/** @type {number | undefined} */
let indexPageTimer;
/** The indexed files, once they have come. @type {string[] | undefined} */
let indexed;

function showRoute(isRefresh = false) {
  const { path, isIndex } = currentRoute();
  if (!isRefresh) {
    if (isIndex) followIndexes();
    document.title = isIndex ? `${t("The index")} · kb` : "kb";
    reveal(path);
  }
  if (path && !path.endsWith("/")) openDocument({ isRefresh });
  else if (!state) return;
  else if (path) showInstead(folderPage(path), isRefresh);
  else showInstead(isIndex && !state.error ? indexPage(state) : welcome(state), isRefresh);
}

/** For as long as the index's page is open. */
async function followIndexes() {
  const started = performance.now();
  if (!document.hidden) await showSkipped();
  clearTimeout(indexPageTimer);
  const rest = Math.max(INDEX_PAGE_REST_MS, 5 * (performance.now() - started));
  indexPageTimer = setTimeout(() => currentRoute().isIndex && followIndexes(), rest);
}

/** @param {IndexState} next */
function onState(next) {
  const last = state;
  // Another workspace has taken the port.
  if (last && last.workspace !== next.workspace) return location.reload();
  const isBack = wasAway;
  [state, wasAway] = [next, false];
  banner.hidden = true;
  byId("workspace", HTMLElement).textContent = next.workspace.split("/").pop() ?? "";
  byId("no-files", HTMLElement).hidden = next.files !== 0 && !next.error;
  showInBar(next);
  showDownload(next.progress);
  setModel(next.llm);
  if (next.files !== undefined || next.error) offerCollections(next);
  if (next.is_unindexed && !next.files && !last?.is_unindexed && !location.hash) showPane("reader");

  // What was found while vectors were missing, or something was wrong, is looked for again once that is over.
  const healthOf = (/** @type {IndexState} */ { chunks, embedded, warnings, error }) =>
    JSON.stringify([chunks === embedded, warnings, error]);
  const hasChanged = isBack || !last || last.revision !== next.revision || healthOf(last) !== healthOf(next);
  // The first news of the index says nothing new about a document that is loading already.
  const isLoading = !isBack && !last?.revision && !last?.error && /[^/]$/.test(currentRoute().path ?? "");
  // A new snapshot may have the very same files.
  const extrasOf = (/** @type {IndexState} */ { images, snapshots }) => JSON.stringify([images, snapshots]);
  const hasNewExtras = last && extrasOf(last) !== extrasOf(next);
  if ((hasChanged && !isLoading) || hasNewExtras || currentRoute().isIndex) showRoute(true);
  if (hasChanged) search(["hybrid"]);
  if (isBack || last?.listing !== next.listing) showFiles(next.listing);
}

/** @param {string | undefined} listing */
async function showFiles(listing) {
  const { files } = await get("files", { in: collectionsInUse() }).catch(() => ({ files: [] }));
  if (state?.listing !== listing) return;
  // A folder that was never there is being typed, or is a slip to be pointed out.
  const wasThere = !indexed || !faultOfFolder(filters().folder);
  indexed = files;
  showTree();
  if (wasThere && faultOfFolder(filters().folder)) dropFolder();
  const before = JSON.stringify(skippedFiles());
  await showSkipped();
  if (JSON.stringify(skippedFiles()) !== before) search(["hybrid"]);
}

async function showSkipped() {
  const before = JSON.stringify(skippedFiles());
  await readIndexes();
  byId("left-out", HTMLElement).replaceChildren(...skippedLink());
  if (JSON.stringify(skippedFiles()) !== before) showTree();
  if (currentRoute().isIndex) showRoute(true);
}

function showTree() {
  const unexpected = skippedFiles().filter((file) => file.is_unexpected);
  suggestFolders(setFiles(indexed ?? [], new Set(unexpected.map((file) => file.path))));
  if (currentRoute().path?.endsWith("/")) showRoute(true);
}

/** @param {unknown} cause */
function onLoss(cause) {
  const status = cause instanceof Refusal && cause.status;
  // A collection that was ticked has been removed.
  if (status === 400) return void usualState().then((usual) => usual && offerCollections(usual), onLoss);
  const advice =
    status === 401
      ? t("This browser has not been let in yet. Open the address that `kb serve` printed, once.")
      : t("kb has stopped. Run `kb serve`, and this page will carry on.");
  if (banner.hidden || banner.dataset.advice !== advice) banner.replaceChildren(message(advice));
  [banner.hidden, banner.dataset.advice, wasAway] = [false, advice, true];
  showInBar(null);
}

/** A browser allows six connections to a server, so hidden tabs give theirs up. */
function listen() {
  following.abort();
  wasAway ||= Boolean(state);
  following = new AbortController();
  if (!document.hidden || !state) follow({ in: collectionsInUse() }, following.signal, onState, onLoss);
}

function arrive() {
  showPane(memory().pane ?? (location.hash ? "reader" : "browse"));
  showRoute();
}

document.addEventListener("click", (event) => {
  const link = event.target instanceof Element && event.target.closest("a[href^='#']");
  const isForBrowser = event.ctrlKey || event.metaKey || event.shiftKey;
  if (!(link instanceof HTMLAnchorElement) || event.defaultPrevented || isForBrowser) return;
  event.preventDefault();
  rememberPlace();
  go(link.hash);
});
window.addEventListener("popstate", arrive);
document.addEventListener("visibilitychange", listen);
scope.addEventListener("collections", () => {
  restartFigure();
  listen();
});

history.scrollRestoration = "manual";
arrive();
listen();
