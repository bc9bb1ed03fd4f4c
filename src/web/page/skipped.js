// The state of each index on this machine, and the files that it leaves out.

import { get } from "./api.js";
import { caution, make, messageOf } from "./dom.js";
import { addressOf, pathOf } from "./route.js";
import { collectionsInUse } from "./scope.js";
import { noteTemplates, t, told } from "./words.js";

/** @import {Index} from "./api.js" */

const MOST_SUGGESTED = 3;
const SHORTEST_WORD = 3;

/** As last read, or why they could not be. @type {{indexes?: Index[], failure?: string}} */
export let report = {};
/** @type {Promise<void> | undefined} */
let reading;
let isOutdated = false;

/** Each reading costs a scan, so those asked for meanwhile are made as one. */
export function readIndexes() {
  isOutdated = true;
  return (reading ??= readWhileOutdated().finally(() => (reading = undefined)));
}

async function readWhileOutdated() {
  while (isOutdated) {
    isOutdated = false;
    report = await get("indexes", { in: collectionsInUse() }).catch((error) => ({ failure: messageOf(error) }));
    for (const { skipped } of report.indexes ?? []) noteTemplates(skipped.messages);
  }
}

/** Each under its address. */
export function skippedFiles() {
  return (report.indexes ?? []).flatMap(({ collection, skipped }) =>
    skipped.skipped.map((file) => ({ ...file, path: pathOf({ collection, path: file.path }) })),
  );
}

/** A link to the reasons, if there are any. */
export function skippedLink() {
  const count = (report.indexes ?? []).reduce((sum, { skipped }) => sum + skipped.count, 0);
  return count ? [make("a", { href: "#index", class: "skipped" }, t("{count} skipped: see why", { count }))] : [];
}

/** A line for each skipped file that a search may have been for. @param {string} query */
export function skippedLike(query) {
  /** @param {string} text */
  const wordsOf = (text) => text.split(/[^\p{L}\p{N}]+/u).filter((word) => word.length >= SHORTEST_WORD);
  const wanted = query.toLowerCase();
  const fitting = skippedFiles().filter(({ path, is_unexpected }) => {
    const name = path.slice(path.lastIndexOf("/") + 1).toLowerCase();
    const sharesWord = () => wordsOf(name.replace(/\.\w+$/, "")).some((word) => wordsOf(wanted).includes(word));
    return (wanted.length > 1 && name.includes(wanted)) || (is_unexpected && sharesWord());
  });
  return fitting
    .slice(0, MOST_SUGGESTED)
    .map(({ path, detail }) => make("a", { href: addressOf(path) }, caution(`${path} ${told(detail)}`)));
}
