// Lines under the bar that concern every pane: a choice that was dropped, and a model that is being downloaded.

import { byId } from "./dom.js";
import { t } from "./words.js";

const notice = byId("notice", HTMLElement);
const download = byId("download", HTMLElement);

/** @param {string} text */
export function notify(text) {
  const words = byId("notice-text", HTMLElement);
  words.textContent = notice.hidden ? text : `${words.textContent} ${text}`;
  notice.hidden = false;
}

export function dismissNotice() {
  notice.hidden = true;
}

/** @param {import("./api.js").Progress | null} progress */
export function isDownload(progress) {
  return progress?.task === "downloading (kB)";
}

/** @param {import("./api.js").Progress | null} progress */
export function showDownload(progress) {
  download.hidden = !isDownload(progress);
  if (!progress || download.hidden) return;
  const [done, total] = [progress.done, progress.total].map((kilobytes) => Math.round((kilobytes * 1024) / 1e6));
  byId("downloaded", HTMLElement).textContent = t("{done} of {total} MB", { done, total });
}

byId("dismiss", HTMLElement).onclick = dismissNotice;
