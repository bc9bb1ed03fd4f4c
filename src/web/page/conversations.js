// The saved conversations: listing, exporting and deleting them.

import { act, get, savedTurns } from "./api.js";
import { byId, caution, emptyState, iconButton, make, message, messageOf } from "./dom.js";
import { describeEditions } from "./edition.js";
import { nameOfPlace } from "./route.js";
import { describeCall } from "./steps.js";
import { doubtAbout, gapsIn, refusalOf } from "./turn.js";
import { language, t, told } from "./words.js";

/** @typedef {{id: string, title: string, turns: number, modified: string, error?: string}} Summary */

const list = byId("saved", HTMLElement);
const dates = new Intl.DateTimeFormat(language, { dateStyle: "medium", timeStyle: "short" });

/** @param {string} current @param {(id: string) => void} onOpen @param {(id: string) => void} onDeleted */
export async function listConversations(current, onOpen, onDeleted) {
  /** @param {Summary} summary */
  const row = ({ id, title, turns, modified, error }) => {
    const about = [dates.format(new Date(modified)), error ?? t("{count} {question|questions}", { count: turns })];
    const opener = make(
      "button",
      { "aria-current": id === current },
      make("strong", {}, title),
      make("span", { class: "place" }, about.join(" · ")),
    );
    opener.onclick = () => onOpen(id);
    const remove = async () => {
      if (!confirm(t("Delete “{title}” for good?", { title }))) return;
      await act("DELETE", `conversations/${encodeURIComponent(id)}`);
      onDeleted(id);
      await listConversations(current, onOpen, onDeleted);
      list.focus();
    };
    return make(
      "li",
      {},
      opener,
      iconButton("download", t("Export as Markdown"), () => download(id).catch(showFailure)),
      iconButton("delete", t("Delete"), () => remove().catch(showFailure)),
    );
  };
  try {
    const { conversations, can_save } = await get("conversations");
    const explanation = can_save
      ? t("A conversation is saved here with its first answer.")
      : t("Conversations are saved only in a workspace. `kb index .` makes this folder one.");
    list.replaceChildren(
      conversations.length
        ? make("ul", {}, ...conversations.map(row))
        : emptyState("clock", t("No conversations yet"), make("p", {}, message(explanation))),
    );
  } catch (error) {
    showFailure(error);
  }
}

/** @param {unknown} error */
function showFailure(error) {
  list.querySelector(".caution")?.remove();
  list.prepend(Object.assign(caution(messageOf(error)), { role: "alert" }));
}

/** @param {string} id */
async function download(id) {
  const turns = await savedTurns(id);
  const href = URL.createObjectURL(new Blob([`${turns.map(asMarkdown).join("\n\n")}\n`], { type: "text/markdown" }));
  make("a", { href, download: `kb-${id}.md` }).click();
  URL.revokeObjectURL(href);
}

/** @param {import("./api.js").Answer & {markdown: string}} answer */
function asMarkdown(answer) {
  const { steps = [], rejected = [], warnings = [], note } = answer;
  /** @param {string} title @param {string[]} items */
  const list = (title, items) =>
    items.length > 0 && `**${title}**\n\n${items.map((item) => `- ${item.replace(/\s+/g, " ")}`).join("\n")}`;
  const paragraphs = [
    `## ${literal(answer.question.replace(/\s+/g, " "))}`,
    list(
      t("Steps"),
      steps.map((call) => literal(describeCall(call).join(" "))),
    ),
    doubtAbout(answer),
    answer.status === "answered" ? answer.markdown.trim() : refusalOf(answer),
    ...gapsIn(answer).map(literal),
    list(
      t("{count} {claim|claims} failed the check", { count: rejected.length }),
      rejected.map(({ text, reason }) => `~~${literal(text.trim())}~~ (${literal(told(reason))})`),
    ),
    ...[...warnings, ...(note ? [note] : [])].map((text) => t("Note: {note}.", { note: literal(told(text)) })),
    ...answer.citations.map((citation) => {
      const quote = citation.quote.split("\n").map((line) => `> ${literal(line)}`);
      return `[${citation.id}] ${literal(nameOfPlace(citation))}\n\n${quote.join("  \n")}`;
    }),
    ...describeEditions(answer.snapshots).map(literal),
  ];
  return paragraphs.filter(Boolean).join("\n\n");
}

/** Text that Markdown shows as it is. @param {string} text */
function literal(text) {
  return text.replace(/[\\`*_[\]<&~]|^[#>]/g, "\\$&");
}
