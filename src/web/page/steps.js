// What an agent did on its way to an answer: each call of a tool, with its result folded away.

import { icon, make } from "./dom.js";
import { translated } from "./words.js";

/** @import {Call, Result} from "./api.js" */

/** @param {string} name @param {string} subject */
export function step(name, subject) {
  return make("details", {}, make("summary", {}, icon("chevron"), make("b", {}, name), make("span", {}, subject)));
}

/** The tool, and what it was asked. @param {Call} call @returns {[string, string]} */
export function describeCall({ name, arguments: given }) {
  const values = Object.values(Object(given)).filter((value) => typeof value === "string");
  return [translated(name), values.join(" ")];
}

/** @param {HTMLElement | undefined} call @param {Result} result */
export function addResult(call, { text, is_error }) {
  call?.append(make("pre", { tabindex: 0 }, text));
  call?.classList.toggle("failed", is_error);
}
