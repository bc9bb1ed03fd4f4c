// Which snapshot of a published collection something is from. It may be behind the publisher's files.

import { language, t } from "./words.js";

/** @import {Edition} from "./api.js" */

const SHORT_COMMIT = /^(\w{10})\w+/;

/** @param {string} collection @param {Edition} edition */
export function describeEdition(collection, { number, time, commit }) {
  const when = new Date(time).toLocaleString(language, { dateStyle: "medium", timeStyle: "short" });
  const values = { collection, number, time: when, commit: commit?.replace(SHORT_COMMIT, "$1") ?? "" };
  return commit
    ? t("{collection} is snapshot {number} of {time}, commit {commit}", values)
    : t("{collection} is snapshot {number} of {time}", values);
}

/** @param {Record<string, Edition>} [editions] By collection. */
export function describeEditions(editions = {}) {
  return Object.entries(editions).map(([collection, edition]) => describeEdition(collection, edition));
}
