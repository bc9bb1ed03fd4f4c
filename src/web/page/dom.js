// Making and finding elements. A string always becomes text; only `fromServer` takes markup.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Record<string, string | number | boolean>} [attributes] @param {Child[]} children
 */
export function make(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  for (const child of children) if (child) element.append(child);
  return element;
}

/** HTML that the server has sanitised. @param {string} className @param {string} html */
export function fromServer(className, html) {
  const element = make("div", { class: className });
  element.innerHTML = html;
  return element;
}

/** @template {HTMLElement} Kind @param {string} id @param {new () => Kind} kind */
export function byId(id, kind) {
  const element = document.getElementById(id);
  if (!(element instanceof kind)) throw new Error(`the page has no ${id}`);
  return element;
}

/** @param {string} name */
export function icon(name) {
  const [svg, use] = ["svg", "use"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  use.setAttribute("href", `#icon-${name}`);
  svg.setAttribute("aria-hidden", "true");
  svg.append(use);
  return svg;
}

/** @param {string} symbol @param {string} title @param {Child[]} children */
export function emptyState(symbol, title, ...children) {
  return make("div", { class: `empty ${symbol}` }, icon(symbol), make("h2", {}, title), ...children);
}

/** @param {string} label @param {() => void} onClick @param {string} [className] */
export function button(label, onClick, className = "") {
  const element = make("button", { type: "button", class: className }, label);
  element.onclick = onClick;
  return element;
}

/** @param {string} symbol @param {string} label @param {() => void} onClick */
export function iconButton(symbol, label, onClick) {
  const element = make("button", { type: "button", class: "plain", "aria-label": label, title: label }, icon(symbol));
  element.onclick = onClick;
  return element;
}

/** A message, in which what stands between backticks is code. @param {string} text */
export function message(text) {
  return make("span", {}, ...text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? make("code", {}, part) : part)));
}

/** @param {"neutral" | "warning" | "error"} kind @param {string} title @param {Child[]} body */
export function callout(kind, title, ...body) {
  const heading = make("h3", {}, kind !== "neutral" && icon("warning"), title);
  return make("div", { class: `callout ${kind}` }, heading, ...body);
}

/** @param {string} text */
export function caution(text) {
  return make("p", { class: "caution" }, icon("warning"), message(text));
}

/** Small print. @param {string} text */
export function footnote(text) {
  return make("p", { class: "facts" }, message(text));
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/** Whether an input method has the key. Safari ends composing first, and leaves only the code. @param {KeyboardEvent} event */
export function isComposing(event) {
  return event.isComposing || event.keyCode === 229;
}

/** Chinese and Japanese share characters but not their shapes, so the browser has to be told. @param {string} text */
export function languageOf(text) {
  if (/\p{Script=Hiragana}/u.test(text)) return "ja";
  return (text.match(/\p{Script=Han}/gu)?.length ?? 0) > text.length / 10 ? "zh" : "en";
}
