// Checking pasted text against the files. Each claim is shown as soon as it has its verdict.

import { events } from "./api.js";
import { citationsOf, sourceList } from "./citation.js";
import { byId, callout, caution, footnote, icon, isComposing, languageOf, make, message, messageOf } from "./dom.js";
import { collectionsInUse } from "./scope.js";
import { t, told } from "./words.js";

const form = byId("verifier", HTMLFormElement);
const field = byId("text", HTMLTextAreaElement);
const list = byId("claims", HTMLElement);
const stop = byId("stop-verifying", HTMLElement);
const VERDICTS = {
  supported: { name: t("Supported"), tone: "supported" },
  unchecked: { name: t("Not checked"), tone: "warning" },
  unsupported: { name: t("Not in the files"), tone: "warning" },
  contradicted: { name: t("Contradicted"), tone: "error" },
};

let running = new AbortController();

/** @param {import("./api.js").Claim} claim */
function claimCard(claim) {
  const { text, status, reason } = claim;
  const isSupported = status === "supported";
  return make(
    "article",
    { class: `callout ${VERDICTS[status].tone}` },
    make("h3", {}, icon(isSupported ? "check" : "warning"), VERDICTS[status].name),
    make("p", { lang: languageOf(text) }, message(text)),
    !isSupported && make("small", {}, message(told(reason))),
    sourceList(citationsOf(claim)),
  );
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (!field.value.trim()) return;
  running.abort();
  const { signal } = (running = new AbortController());
  const ending = make("p", { class: "working" }, t("Working…"));
  list.replaceChildren(ending);
  stop.hidden = false;
  // In a low window, the claims come below its edge.
  ending.scrollIntoView({ block: "nearest" });
  try {
    let [count, supported] = [0, 0];
    for await (const event of events("verify", { in: collectionsInUse() }, { text: field.value }, signal)) {
      if (event.type === "error") throw new Error(told(event.error));
      if (event.type === "claim") {
        ending.before(claimCard(event));
        if (count === 0) list.firstElementChild?.scrollIntoView({ block: "nearest" });
        count += 1;
        supported += Number(event.status === "supported");
      } else {
        const total = t("{supported} of {count} {claim|claims} supported", { supported, count });
        const { warnings = [], unchecked = [] } = event;
        const rest = t("headings, questions and lead-ins not checked: {count}", { count: unchecked.length });
        ending.replaceWith(
          ...warnings.map(told).map(caution),
          footnote(unchecked.length ? `${total} · ${rest}` : total),
        );
      }
    }
    if (ending.isConnected) throw new Error(t("The connection to kb broke off."));
  } catch (error) {
    const cause = make("p", {}, message(messageOf(error)));
    ending.replaceWith(
      signal.aborted ? callout("neutral", t("Stopped")) : callout("error", t("The check failed"), cause),
    );
  }
  if (running.signal === signal) stop.hidden = true;
});

field.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && !isComposing(event)) form.requestSubmit();
});
stop.onclick = () => {
  running.abort();
  field.focus();
};
