// The state of the index: a line in the bar, and a page of its own.

import { get } from "./api.js";
import { byId, caution, emptyState, make, message, messageOf } from "./dom.js";
import { describeEditions } from "./edition.js";
import { collectionsInUse } from "./scope.js";
import { language, t, translated } from "./words.js";

/** @import {IndexState} from "./api.js" */
/** @typedef {{path: string, reason: string, detail: string}} Skipped */

const badge = byId("status", HTMLElement);

/** @param {IndexState | null} state Nothing, if the server is gone. */
export function showInBar(state) {
  const [kind, text] = state ? summary(state) : ["failed", t("Disconnected")];
  badge.dataset.kind = kind;
  badge.lastElementChild?.replaceChildren(text);
}

/** Green means that nothing is under way, missing or wrong. @param {IndexState} state */
function summary({ progress, error, is_unindexed, files, chunks = 0, embedded = 0, warnings }) {
  if (progress) return ["busy", `${translated(progress.task)} ${percent(progress.done, progress.total)}`];
  if (error) return ["failed", is_unindexed ? t("No index") : t("The index cannot be read")];
  if (files === undefined) return ["busy", t("Opening the index…")];
  if (warnings.length) return ["warning", t("{count} {warning|warnings}", { count: warnings.length })];
  if (embedded < chunks) return ["busy", `${t("embedding")} ${percent(embedded, chunks)}`];
  return ["ready", t("{count} {file|files}, up to date", { count: files })];
}

/** @param {number} part @param {number} whole */
function percent(part, whole) {
  return `${whole ? Math.floor((100 * part) / whole) : 100}%`;
}

/** @param {IndexState} state */
export async function indexPage({ files = 0, chunks = 0, embedded = 0, warnings, snapshots }) {
  /** @param {string} name @param {string} value */
  const figure = (name, value) => make("div", {}, make("dt", {}, name), make("dd", {}, value));
  try {
    const { indexes } = await get("indexes", { in: collectionsInUse() });
    return make(
      "div",
      { class: "prose index" },
      make("h1", {}, t("The index")),
      ...warnings.map(caution),
      make(
        "dl",
        {},
        figure(t("Files"), files.toLocaleString(language)),
        // These two count only the indexes on this machine.
        indexes.length > 0 && figure(t("Passages"), chunks.toLocaleString(language)),
        indexes.length > 0 && figure(t("Embedded"), percent(embedded, chunks)),
      ),
      embedded < chunks && make("progress", { value: embedded / chunks, "aria-label": t("Embedded") }),
      embedded < chunks && make("p", {}, t("Passages that are not embedded yet can already be found by keyword.")),
      ...describeEditions(snapshots).map((text) => make("p", {}, text)),
      ...indexes.map(describe),
    );
  } catch (error) {
    return emptyState("warning", t("The index cannot be read"), make("p", {}, message(messageOf(error))));
  }
}

/**
 * @param {{collection: string | null, skipped: {count: number, skipped: Skipped[]},
 *   status: {workspace: string, sources: string[], model: string | null, index_bytes: number}}} index
 */
function describe({ collection, status: { workspace, sources, model, index_bytes }, skipped: { count, skipped } }) {
  /** @param {string} name @param {string} value */
  const fact = (name, value) => make("li", {}, name, make("code", {}, value));
  const rows = skipped.map(({ path, detail }) => make("tr", {}, make("td", {}, path), make("td", {}, message(detail))));
  const rest = t("These are the first {count}. For any other, run `kb status PATH`.", { count: skipped.length });
  return make(
    "section",
    {},
    make("h2", {}, collection ? `${collection}: ${workspace}` : workspace),
    make(
      "ul",
      {},
      fact(t("Sources: "), sources.join(", ")),
      model && fact(t("Model: "), model),
      fact(t("On disk: "), `${(index_bytes / 2 ** 20).toFixed(1)} MB`),
    ),
    make("h3", {}, count ? t("{count} skipped", { count }) : t("Nothing is skipped")),
    count > 0 && make("table", {}, make("tr", {}, make("th", {}, t("Path")), make("th", {}, t("Why"))), ...rows),
    count > skipped.length && make("p", {}, message(rest)),
  );
}
