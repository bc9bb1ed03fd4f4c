// The page's own words and kb's messages, in the browser's language. They are written in English, and looked up for
// Chinese.

import { CHINESE } from "./chinese.js";

/** @typedef {keyof typeof CHINESE} Phrase */
/** @typedef {{kind: string, values: {[name: string]: string | Template}}} Template */

export const language = navigator.languages.find((tag) => /^(en|zh)\b/.test(tag))?.startsWith("zh") ? "zh-CN" : "en";

/** kb's messages by their kinds. @type {Map<string, string>} */
const MESSAGES = new Map(language === "en" ? [] : Object.entries(await (await fetch("/page/chinese.json")).json()));
/** The kind and values of each message that has come, by its English text. @type {Map<string, Template>} */
const templates = new Map();

/** @param {Record<string, Template>} [messages] A reply's. */
export function noteTemplates(messages = {}) {
  if (language !== "en") for (const [text, template] of Object.entries(messages)) templates.set(text, template);
}

/** A message of kb's. One without values is its own kind. @param {string} text */
export function told(text) {
  return filled(templates.get(text) ?? { kind: text, values: {} });
}

/** @param {Template} template @returns {string} */
function filled({ kind, values }) {
  return (MESSAGES.get(kind) ?? kind).replace(/\{(\w+)\}/g, (whole, name) => {
    const value = Object.hasOwn(values, name) ? values[name] : whole;
    return typeof value === "string" ? value : filled(value);
  });
}

/** A phrase if the page knows it, and any other text as it is. @param {string} text */
export function translated(text) {
  return language !== "en" && Object.hasOwn(CHINESE, text) ? CHINESE[/** @type {Phrase} */ (text)] : text;
}

/**
 * `{name}` stands for a value, and `{file|files}` goes by the value `count`.
 * @param {Phrase} phrase @param {Record<string, string | number>} [values]
 */
export function t(phrase, values = {}) {
  return translated(phrase).replace(/\{(\w+)(?:\|(\w+))?\}/g, (_, name, plural) => {
    if (plural) return values.count === 1 ? name : plural;
    return name === "count" ? values.count.toLocaleString(language) : String(values[name]);
  });
}

// The words that stand in the HTML are translated before any other module reads or adds to them.
document.documentElement.lang = language;
for (const element of document.body.querySelectorAll("*")) {
  for (const name of ["aria-label", "placeholder", "title"]) {
    const value = element.getAttribute(name);
    if (value) element.setAttribute(name, translated(value));
  }
  for (const node of element.childNodes) {
    if (node instanceof Text && node.data.trim()) node.data = translated(node.data.trim());
  }
}
