// What the middle pane shows in place of a document: the first screen, or the files of a folder.

import { act } from "./api.js";
import { button, emptyState, icon, make, message, messageOf } from "./dom.js";
import { addressOf } from "./route.js";
import { entriesOf } from "./tree.js";
import { t, told } from "./words.js";

/** @param {import("./api.js").IndexState} state */
export function welcome({ workspace, is_unindexed, error, files }) {
  if (is_unindexed) return offerToIndex(workspace, Boolean(files));
  if (error) return emptyState("warning", t("The index cannot be read"), make("p", {}, message(told(error))));
  if (files === undefined) return emptyState("folder", t("Opening the index…"));
  if (files === 0) {
    return emptyState("folder", t("No files are indexed yet"), make("a", { href: "#index" }, t("See what is skipped")));
  }
  const keys = [
    ["/", t("Search")],
    ["f", t("Browse the files")],
    ["a", t("Ask a question")],
  ];
  const shortcuts = keys.map(([key, action]) => make("li", {}, action, make("kbd", {}, key)));
  return emptyState(
    "file",
    t("{count} {file|files} to read, search and ask", { count: files }),
    make("ul", {}, ...shortcuts),
  );
}

/** @param {string} folder @param {boolean} hasCollections */
function offerToIndex(folder, hasCollections) {
  const failure = make("p", { role: "status" });
  const start = button(
    t("Index this folder"),
    async () => {
      start.disabled = true;
      failure.replaceChildren(t("Reading the files…"));
      await act("POST", "index").catch((error) => failure.replaceChildren(message(messageOf(error))));
      start.disabled = false;
    },
    "primary",
  );
  const promise = t("kb will read the files in {folder}, and keep its index in `.kb` there.", { folder });
  return emptyState(
    "folder",
    t("This folder is not indexed yet"),
    hasCollections && make("p", {}, t("Until it is, kb searches all of your collections.")),
    make("p", {}, message(promise)),
    start,
    failure,
  );
}

/** @param {string} folder With a slash at its end. */
export function folderPage(folder) {
  const links = entriesOf(folder).map(({ name, path, children }) =>
    make(
      "li",
      {},
      make("a", { href: addressOf(children ? `${path}/` : path) }, icon(children ? "folder" : "file"), name),
    ),
  );
  if (!links.length) return emptyState("folder", t("No indexed folder is called {folder}.", { folder }));
  return make("div", { class: "prose folder" }, make("h1", {}, folder), make("ul", {}, ...links));
}
