// Mail as a mail program shows it: each message under its header, with its attachments, and its history folded.

import { fromServer, icon, make } from "./dom.js";
import { tables } from "./sheet.js";
import { language, t } from "./words.js";

/** @import {Correspondent, Doc, Enclosure, Envelope} from "./api.js" */

/** @param {Doc} doc */
export function enclosures(doc) {
  return doc.enclosures.map((enclosure) => {
    const { label, html, sheets } = enclosure;
    const body = sheets.length
      ? make("div", { class: "scroller", tabindex: 0 }, make("div", { class: "sheets" }, ...tables(doc, sheets)))
      : fromServer("body", html);
    if (label === "history") return make("details", {}, make("summary", {}, t("Earlier messages")), body);
    if (label !== "forwarded" && label.message) return make("article", {}, header(label.message, enclosure), body);
    const title =
      label === "forwarded" ? [t("Forwarded")] : label.attachment ? [icon("file"), label.attachment] : [label.card];
    return make("section", {}, title.some(Boolean) && make("h2", {}, ...title), body);
  });
}

/** @param {Envelope} envelope @param {Enclosure} enclosure */
function header({ subject, from, to, cc, bcc, date, attachments }, { start_line, body_line }) {
  /** @param {Correspondent[]} all */
  const people = (all) => all.map(({ name, address }) => (name && address ? `${name} <${address}>` : name || address));
  const sent = date && new Date(date).toLocaleString(language, { dateStyle: "long", timeStyle: "short" });
  const fields = [
    [t("From"), ...people(from)],
    [t("To"), ...people(to)],
    [t("Cc"), ...people(cc)],
    [t("Bcc"), ...people(bcc)],
    [t("Date"), sent],
    [t("Attachments"), ...attachments],
  ];
  const rows = fields.flatMap(([name, ...values]) =>
    values.some(Boolean) ? [make("dt", {}, name), make("dd", {}, values.join(", "))] : [],
  );
  const lines = { "data-line": start_line, "data-end-line": body_line - 1 };
  return make("header", lines, make("h1", {}, subject || t("No subject")), make("dl", {}, ...rows));
}
