// The conversation: asking, stopping, trying again, and going on with a saved one.

import { Refusal, events, savedTurns } from "./api.js";
import { byId, caution, emptyState, isComposing, make, message, messageOf } from "./dom.js";
import { listConversations } from "./conversations.js";
import { clearScope, collectionsInUse, describeScope, filters, scope } from "./scope.js";
import { faultOfFolder } from "./tree.js";
import { Turn } from "./turn.js";
import { t } from "./words.js";

const panel = byId("assistant", HTMLElement);
const form = byId("composer", HTMLFormElement);
const field = byId("question", HTMLTextAreaElement);
const turns = byId("turns", HTMLElement);
const stop = byId("stop", HTMLElement);
const send = byId("send", HTMLButtonElement);

/** A tab keeps to its own conversation, and a new tab starts with the latest. */
let conversation = sessionStorage.getItem("conversation") ?? localStorage.getItem("conversation") ?? "";
/** @type {AbortController | undefined} */
let running;
/** @type {string | null | undefined} */
let model;

/** The first news of the model also brings back the conversation. @param {string | null} name */
export function setModel(name) {
  const last = model;
  model = name;
  if (name === last) return;
  byId("model", HTMLElement).textContent = name ?? t("quotes only");
  byId("tools-field", HTMLElement).hidden = !name;
  if (last === undefined && !turns.querySelector("article")) resume(conversation);
  else invite();
}

/** @param {string} view */
export function showView(view) {
  for (const tab of panel.querySelectorAll("button[aria-controls]")) {
    const id = tab.getAttribute("aria-controls") ?? "";
    tab.ariaPressed = String(id === view);
    byId(id, HTMLElement).hidden = id !== view;
  }
  if (view === "saved") listConversations(conversation, reopen, (id) => id === conversation && open(""));
}

/** @param {string} id */
function setConversation(id) {
  conversation = id;
  for (const storage of [sessionStorage, localStorage]) storage.setItem("conversation", id);
}

/** Shows a saved conversation, or with no id a new one. @param {string} id */
async function open(id) {
  running?.abort();
  setConversation(id);
  turns.replaceChildren();
  try {
    const saved = id ? await savedTurns(id) : [];
    if (conversation !== id) return;
    // A question may have been asked meanwhile.
    const later = [...turns.children];
    for (const answer of saved) addTurn(answer.question).answer(answer);
    turns.append(...later);
    turns.scrollTop = turns.scrollHeight;
  } catch (error) {
    if (conversation !== id) return;
    setConversation("");
    if (!(error instanceof Refusal && error.status === 404)) turns.append(caution(messageOf(error)));
  }
  invite();
}

/** @param {string} id */
function reopen(id) {
  showView("asking");
  open(id);
  field.focus();
}

/** A question that a reload cut off can be asked again. @param {string} id */
async function resume(id) {
  const unanswered = sessionStorage.getItem("unanswered");
  sessionStorage.removeItem("unanswered");
  await open(id);
  if (unanswered) addTurn(unanswered).fail();
}

function invite() {
  if (turns.querySelector(":scope > :not(.empty)")) return;
  const promise = model
    ? t("Each claim is checked against the lines that it cites. Click a citation to read it in its place.")
    : t("Answers are your files' own sentences. For written answers, start kb with `--llm`.");
  turns.replaceChildren(emptyState("quote", t("Ask a question"), make("p", {}, message(promise))));
}

/** @param {string} question */
function addTurn(question) {
  const turn = new Turn(question, Boolean(model), (failed) => {
    if (running) return;
    failed.element.remove();
    field.focus();
    ask(failed.question);
  });
  turns.querySelector(".empty")?.remove();
  turns.append(turn.element);
  turns.scrollTop = turns.scrollHeight;
  return turn;
}

/** @param {string} question */
async function ask(question) {
  const turn = addTurn(question);
  const fault = faultOfFolder(filters().folder);
  if (fault) return turn.fail(fault);
  const { signal } = (running = new AbortController());
  [stop.hidden, send.ariaDisabled] = [false, "true"];
  const keepQuestion = () => sessionStorage.setItem("unanswered", question);
  window.addEventListener("beforeunload", keepQuestion);
  const tools = byId("tools", HTMLInputElement).checked;
  const body = { question, conversation: conversation || undefined, save: true, tools };
  try {
    for await (const event of events("ask", { in: collectionsInUse(), ...filters() }, body, signal)) {
      if (event.type === "conversation") setConversation(event.id);
      // Someone who has scrolled up to read is left there.
      const isAtEnd = turns.scrollHeight - turns.scrollTop - turns.clientHeight < 40;
      turn.show(event);
      // A long answer is read from its start.
      if (isAtEnd) turns.scrollTop = turn.isOver ? turn.element.offsetTop : turns.scrollHeight;
    }
    if (!turn.isOver) turn.fail(t("The connection to kb broke off."));
  } catch (error) {
    if (!turn.isOver) turn.fail(signal.aborted ? undefined : messageOf(error));
  }
  window.removeEventListener("beforeunload", keepQuestion);
  running = undefined;
  if (document.activeElement === stop) field.focus();
  [stop.hidden, send.ariaDisabled] = [true, "false"];
}

function showScope() {
  const parts = describeScope();
  byId("within", HTMLElement).hidden = parts.length === 0;
  byId("within-what", HTMLElement).textContent = t("Only in: {scope}", { scope: parts.join(" · ") });
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const question = field.value.trim();
  if (!question || running) return;
  field.value = "";
  ask(question);
});

field.addEventListener("keydown", (event) => {
  if (isComposing(event)) return;
  if (event.key === "Escape") running?.abort();
  if (event.key === "Enter" && !event.shiftKey) {
    event.preventDefault();
    form.requestSubmit();
  }
});

for (const tab of panel.querySelectorAll("button[aria-controls]")) {
  tab.addEventListener("click", () => showView(tab.getAttribute("aria-controls") ?? ""));
}
stop.onclick = () => running?.abort();
byId("restart", HTMLElement).onclick = () => reopen("");
byId("clear-scope", HTMLElement).onclick = clearScope;
for (const change of ["filters", "collections"]) scope.addEventListener(change, showScope);
showScope();
