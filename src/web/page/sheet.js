// A spreadsheet as tables, in which each row has the number that its own program gives it.

import { fromServer, make } from "./dom.js";
import { addressOf } from "./route.js";

/** @import {Doc, Row, Sheet} from "./api.js" */

const FIGURE = /^\P{L}*\d\P{L}*$/u;

/** @param {Doc} doc @param {Sheet[]} sheets */
export function tables({ path, divisions }, sheets) {
  return sheets.flatMap(({ name, rows }) => {
    const width = Math.max(...rows.map((row) => row.cells.length));
    const line = divisions.findLast((division) => division.sheet === name && division.line <= rows[0].start_line)?.line;
    const title = name ? [make("h2", line ? { "data-line": line } : {}, make("span", {}, name))] : [];
    return [...title, make("table", {}, make("tbody", {}, ...rows.map((row) => tableRow(path, row, width))))];
  });
}

/** @param {string} path @param {Row} row @param {number} width */
function tableRow(path, { number, start_line, end_line, is_header, cells }, width) {
  const link = { class: "line-number", href: addressOf(path, { lines: String(start_line) }), tabindex: -1 };
  const values = Array.from({ length: width }, (_, column) => {
    const value = fromServer("value", cells[column] ?? "");
    value.classList.toggle("figure", FIGURE.test(value.textContent ?? ""));
    return is_header && cells[column] ? make("th", { scope: "col" }, value) : make("td", {}, value);
  });
  const attributes = { "data-line": start_line, "data-end-line": end_line, class: is_header ? "header" : "" };
  return make("tr", attributes, make("th", { scope: "row" }, make("a", link, String(number))), ...values);
}
