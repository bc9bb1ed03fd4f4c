// The page's own words, in the browser's language. They are written in English, and looked up for Chinese.

import { CHINESE } from "./chinese.js";

/** @typedef {keyof typeof CHINESE} Phrase */

export const language = navigator.languages.find((tag) => /^(en|zh)\b/.test(tag))?.startsWith("zh") ? "zh-CN" : "en";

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
