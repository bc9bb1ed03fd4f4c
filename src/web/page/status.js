// The state of the index: a line in the bar, and a page of its own.

import { byId, caution, make, message } from "./dom.js";
import { describeEditions } from "./edition.js";
import { isDownload } from "./notices.js";
import { report } from "./skipped.js";
import { language, t, told } from "./words.js";

/** @import {Index, IndexState} from "./api.js" */

const badge = byId("status", HTMLElement);

/** The share of the passages that have vectors, in percent. It waits while new files would pull it back. */
let percent = 100;

/** The figure starts again, for other collections. */
export function restartFigure() {
  percent = 100;
}

/** @param {IndexState | null} state Nothing, if the server is gone. */
export function showInBar(state) {
  const now = state?.chunks ? Math.floor((100 * (state.embedded ?? 0)) / state.chunks) : 100;
  percent = percent === 100 ? now : Math.max(percent, now);
  const [kind, text] = state ? summary(state) : ["failed", t("Disconnected")];
  badge.dataset.kind = kind;
  badge.lastElementChild?.replaceChildren(text);
}

/** Green means that nothing is under way, missing or wrong. @param {IndexState} state */
function summary({ progress, error, is_unindexed, files, warnings }) {
  if (isDownload(progress)) return ["busy", t("Downloading a model…")];
  if (progress && progress.task !== "embedding") return ["busy", `${told(progress.task)}…`];
  if (error) return ["failed", is_unindexed ? t("No index") : t("The index cannot be read")];
  if (files === undefined) return ["busy", t("Opening the index…")];
  if (warnings.length && !progress) return ["warning", t("{count} {warning|warnings}", { count: warnings.length })];
  if (progress || percent < 100) return ["busy", `${told("embedding")} ${percent}%`];
  return ["ready", t("{count} {file|files}, up to date", { count: files })];
}

/** What may be read while it changes has a `data-key`. @param {IndexState} state */
export function indexPage({ files, chunks = 0, warnings, snapshots, progress }) {
  /** @param {string} name @param {string} value */
  const figure = (name, value) => make("div", {}, make("dt", {}, name), make("dd", {}, value));
  const { indexes = [], failure } = report;
  const task = progress && progress.task !== "embedding" && !isDownload(progress) && progress;
  return make(
    "div",
    { class: "prose index" },
    make("h1", { "data-key": "" }, t("The index")),
    ...[...warnings.map(told), ...(failure ? [failure] : [])].map(caution),
    task && make("label", {}, `${told(task.task)}…`, make("progress", { value: task.done / task.total })),
    files === undefined
      ? !task && make("p", {}, t("Opening the index…"))
      : make(
          "dl",
          {},
          figure(t("Files"), files.toLocaleString(language)),
          // These two count only the indexes on this machine.
          chunks > 0 && figure(t("Passages"), chunks.toLocaleString(language)),
          chunks > 0 && figure(t("Embedded"), `${percent}%`),
        ),
    percent < 100 && make("progress", { value: percent, max: 100, "aria-label": t("Embedded") }),
    percent < 100 && make("p", {}, t("Passages that are not embedded yet can already be found by keyword.")),
    ...describeEditions(snapshots).map((text) => make("p", {}, text)),
    ...indexes.map(describe),
  );
}

/** @param {Index} index */
function describe({ collection, status: { workspace, sources, model, index_bytes }, skipped: { count, skipped } }) {
  /** @param {string} name @param {string} value */
  const fact = (name, value) => make("li", {}, name, make("code", {}, value));
  const rows = skipped.map(({ path, detail }) =>
    make("tr", { "data-key": `${workspace}/${path}` }, make("td", {}, path), make("td", {}, message(told(detail)))),
  );
  const rest = t("These are the first {count}. For any other, run `kb status PATH`.", { count: skipped.length });
  return make(
    "section",
    {},
    make("h2", { "data-key": workspace }, collection ? `${collection}: ${workspace}` : workspace),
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
