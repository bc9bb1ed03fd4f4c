// A scanned page's picture, above the text that kb recognised in it, with the marked lines boxed.

import { make } from "./dom.js";
import { t } from "./words.js";

/** @import {Doc, Scan} from "./api.js" */

/** @param {Scan} scan */
export function figure({ line, picture }) {
  const image = make("img", { src: picture, loading: "lazy", alt: t("The scanned page") });
  return make(
    "figure",
    { class: "scan", "data-scan": line },
    make("a", { href: picture, target: "_blank" }, image),
    make("figcaption", {}, t("Recognised text, which may have slips")),
  );
}

/** Each box stands for the marked line, so it is the picture that comes into view. @param {Element} content @param {Doc} doc */
export function boxMarkedLines(content, { scans, marked }) {
  for (const box of content.querySelectorAll(".region")) box.remove();
  for (const { line, regions } of scans) {
    const boxes = regions.map(([left, top, right, bottom]) => {
      const box = make("span", { class: "region", "data-line": marked?.best_line ?? line });
      box.style.inset = [top, 1 - right, 1 - bottom, left].map((share) => `${100 * share}%`).join(" ");
      return box;
    });
    content.querySelector(`[data-scan="${line}"] a`)?.append(...boxes);
  }
}
