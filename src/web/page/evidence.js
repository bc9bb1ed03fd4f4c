// An answer's text in parts, each above the sources that it cites, and files that disagree side by side.

import { citationsOf, citedBy, linkMarkers, sourceList } from "./citation.js";
import { fromServer, icon, languageOf, make } from "./dom.js";
import { addressOfPlaces, pathOf } from "./route.js";
import { t } from "./words.js";

/** @import {Answer, Citation, Computed} from "./api.js" */
/** @typedef {{blocks: Element[], cited: Citation[], conflict: number}} Part Of no conflict, it has -1. */

/** The text so far, whose markers lead nowhere yet. @param {string} html */
export function unfinished(html) {
  const text = prose(html);
  linkMarkers(text, []);
  return text;
}

/** @param {Answer} answer */
export function withEvidence(answer) {
  const [text, citations] = [prose(answer.html), citationsOf(answer)];
  const parts = partsOf([...text.children], citations, answer.conflicts ?? []);
  linkMarkers(text, citations);
  text.replaceChildren();

  /** A source is listed once, under the first part that cites it. */
  const unlisted = new Set(citations);
  const computed = new Set(answer.computed);
  /** @param {Citation[]} cited */
  const evidence = (cited) => {
    const own = [...computed].filter(
      (one) => cited.some(({ id }) => one.citations.includes(id)) && computed.delete(one),
    );
    const isRow = (/** @type {Citation} */ { id }) => own.some((one) => one.citations.includes(id));
    const listed = cited.filter((citation) => unlisted.delete(citation) && !isRow(citation));
    return [...own.map((one) => calculation(one, citations)), sourceList(listed)];
  };
  for (const [at, { blocks, cited, conflict }] of parts.entries()) {
    const undated = conflict >= 0 && !cited[0].date && make("small", {}, t("No date"));
    const part = make("div", { class: "part" }, undated, ...blocks, ...evidence(cited));
    if (conflict >= 0 && parts[at - 1]?.conflict !== conflict) {
      text.append(make("div", { class: "conflict", role: "group", "aria-label": t("Files that disagree") }));
    }
    (conflict >= 0 ? text.lastElementChild : text)?.append(part);
  }
  if (unlisted.size) text.append(make("div", { class: "part" }, ...evidence([...unlisted])));
  return text;
}

/** @param {string} html */
function prose(html) {
  const text = fromServer("prose", html);
  text.lang = languageOf(text.textContent ?? "");
  return text;
}

/**
 * A heading goes with the block below it, and so do the markers in the corner of code. Blocks that follow each other
 * and cite the same files are one part.
 * @param {Element[]} blocks @param {Citation[]} citations @param {number[][]} conflicts
 */
function partsOf(blocks, citations, conflicts) {
  /** @type {Part[]} */
  const parts = [];
  /** @param {Part} part */
  const keyOf = ({ cited, conflict }) =>
    [conflict, ...new Set(cited.map((citation) => pathOf(citation) + (citation.date ?? "")))].join();
  /** @type {Element[]} */
  let run = [];
  for (const block of blocks) {
    run.push(block);
    if (block.matches("h1, h2, h3, h4, h5, h6, .corner") && block !== blocks.at(-1)) continue;
    const markers = run.flatMap((one) => [...one.querySelectorAll("[data-marker]")]);
    const cited = [...new Set(markers.flatMap((marker) => citedBy(marker, citations)))];
    const part = { blocks: run, cited, conflict: conflicts.findIndex((ids) => ids.includes(cited[0]?.id)) };
    const last = parts.at(-1);
    const isNewSide = part.conflict >= 0 && cited[0].title !== last?.cited[0]?.title;
    if (last && keyOf(last) === keyOf(part) && !isNewSide) {
      last.blocks.push(...run);
      last.cited.push(...cited);
    } else parts.push(part);
    run = [];
  }
  return parts;
}

/** A link to the rows that were used in each file, and the query. @param {Computed} computed @param {Citation[]} citations */
function calculation({ sql, rows, of, citations: ids, lines = [] }, citations) {
  const cited = citations.filter(({ id }) => ids.includes(id));
  const files = [...new Set(cited.map(pathOf))];
  const links = files.map((path) => {
    const runs = [...cited, ...lines].filter((run) => pathOf(run) === path);
    const label = files.length > 1 ? t("Show the rows") : t("Show {count} of {of} rows", { count: rows, of });
    const href = addressOfPlaces(/** @type {Citation} */ (runs[0]), runs);
    return make("a", { class: "source-link", href }, icon("table"), make("span", {}, `${label} · ${path}`));
  });
  const query = make("details", {}, make("summary", {}, icon("chevron"), t("The query")), make("code", {}, sql));
  return make("div", { class: "sources" }, ...links, query);
}
