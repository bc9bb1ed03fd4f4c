// The conversation: asking, stopping and starting anew.

import { ask } from "./api.js";
import { byId, emptyState, isComposing, make, messageOf } from "./dom.js";
import { Turn } from "./turn.js";

const form = byId("composer", HTMLFormElement);
const field = byId("question", HTMLTextAreaElement);
const turns = byId("turns", HTMLElement);
const stop = byId("stop", HTMLElement);
const send = byId("send", HTMLElement);

let conversation = crypto.randomUUID();
/** @type {AbortController | undefined} */
let running;
/** @type {string | null | undefined} */
let model;

/** @param {string | null} name */
export function setModel(name) {
  if (name === model) return;
  model = name;
  byId("model", HTMLElement).textContent = name ?? "quotes only";
  byId("tools-field", HTMLElement).hidden = !name;
  if (!turns.querySelector("article")) invite();
}

function invite() {
  const promise = model
    ? ["Each claim is checked against the lines that it cites. Click a citation to read it in its place."]
    : ["Answers are your files' own sentences. For written answers, start kb with ", make("code", {}, "--llm"), "."];
  turns.replaceChildren(emptyState("quote", "Ask a question", make("p", {}, ...promise)));
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const question = field.value.trim();
  if (!question || running) return;
  field.value = "";
  const turn = new Turn(question, Boolean(model));
  turns.querySelector(".empty")?.remove();
  turns.append(turn.element);
  turns.scrollTop = turns.scrollHeight;

  const { signal } = (running = new AbortController());
  [stop.hidden, send.hidden] = [false, true];
  try {
    for await (const event of ask({ question, conversation, tools: byId("tools", HTMLInputElement).checked }, signal)) {
      // Someone who has scrolled up to read is left there.
      const isAtEnd = turns.scrollHeight - turns.scrollTop - turns.clientHeight < 40;
      turn.show(event);
      if (isAtEnd) turns.scrollTop = turns.scrollHeight;
    }
    if (!turn.isOver) turn.fail("No answer", "the connection to kb broke off");
  } catch (error) {
    if (signal.aborted) turn.fail("Stopped");
    else turn.fail("No answer", messageOf(error));
  }
  running = undefined;
  if (document.activeElement === stop) field.focus();
  [stop.hidden, send.hidden] = [true, false];
});

field.addEventListener("keydown", (event) => {
  if (isComposing(event)) return;
  if (event.key === "Escape") running?.abort();
  if (event.key === "Enter" && !event.shiftKey) {
    event.preventDefault();
    form.requestSubmit();
  }
});

stop.onclick = () => running?.abort();
byId("restart", HTMLElement).onclick = () => {
  running?.abort();
  conversation = crypto.randomUUID();
  invite();
  field.focus();
};
