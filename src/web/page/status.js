// The state of the index: a line in the bar, and a page of its own.

import { get } from "./api.js";
import { byId, counted, emptyState, make, messageOf } from "./dom.js";

/** @import {IndexState} from "./api.js" */
/** @typedef {{path: string, reason: string, detail: string}} Skipped */

const badge = byId("status", HTMLElement);

/** @param {IndexState | null} state Nothing, if the server is gone. */
export function showInBar(state) {
  const { progress, error, files } = state ?? {};
  let [kind, text] = ["ready", `${counted(files ?? 0, "file")}, up to date`];
  if (!state) [kind, text] = ["failed", "Disconnected"];
  else if (progress) [kind, text] = ["busy", `${progress.task} ${progress.done} of ${progress.total}`];
  else if (error) [kind, text] = ["failed", "No index"];
  else if (files === undefined) [kind, text] = ["busy", "Opening the index…"];
  badge.dataset.kind = kind;
  badge.lastElementChild?.replaceChildren(text);
}

/** @param {IndexState} state */
export async function indexPage(state) {
  try {
    const [status, { count, skipped }] = await Promise.all([get("status"), get("skipped")]);
    /** @param {string} name @param {string} value */
    const figure = (name, value) => make("div", {}, make("dt", {}, name), make("dd", {}, value));
    const share = status.chunks ? status.embedded / status.chunks : 1;
    return make(
      "div",
      { class: "prose index" },
      make("h1", {}, "The index"),
      make(
        "dl",
        {},
        figure("Files", status.files.toLocaleString("en")),
        figure("Passages", status.chunks.toLocaleString("en")),
        figure("Embedded", `${Math.floor(100 * share)}%`),
        figure("On disk", `${(status.index_bytes / 2 ** 20).toFixed(1)} MB`),
      ),
      share < 1 && make("progress", { value: share, "aria-label": "Passages embedded" }),
      share < 1 && make("p", {}, "Passages that are not embedded yet can already be found by keyword."),
      make("p", {}, "Sources: ", make("code", {}, status.sources.join(", ")), ` in ${status.workspace}`),
      status.model && make("p", {}, "Model: ", make("code", {}, status.model)),
      state.warnings.length > 0 && make("h2", {}, "Warnings since kb started"),
      make("ul", {}, ...state.warnings.map((warning) => make("li", {}, warning))),
      make("h2", {}, count ? `${count.toLocaleString("en")} skipped` : "Nothing is skipped"),
      count > 0 && skippedTable(skipped),
      count > skipped.length &&
        make("p", {}, `These are the first ${skipped.length}. For any other, run kb status PATH.`),
    );
  } catch (error) {
    return emptyState("warning", "The index cannot be read", make("p", {}, messageOf(error)));
  }
}

/** @param {Skipped[]} skipped */
function skippedTable(skipped) {
  const rows = skipped.map(({ path, detail }) => make("tr", {}, make("td", {}, path), make("td", {}, detail)));
  return make("table", {}, make("tr", {}, make("th", {}, "Path"), make("th", {}, "Why")), ...rows);
}
