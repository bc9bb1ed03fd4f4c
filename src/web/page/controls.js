// The keyboard's shortcuts, the tabs of a narrow window, and the switch between light and dark.

import { showView } from "./assistant.js";
import { byId } from "./dom.js";
import { showPane } from "./route.js";

/** Each key's pane, what it focuses there, and the assistant's view that holds that. */
const SHORTCUTS = new Map([
  ["/", ["browse", "query"]],
  ["f", ["browse", "tree"]],
  ["d", ["reader", "sheet"]],
  ["a", ["assistant", "question", "asking"]],
  ["v", ["assistant", "text", "verifying"]],
]);

document.addEventListener("keydown", (event) => {
  const isTyping = event.target instanceof Element && event.target.matches("textarea, input:not([type=checkbox])");
  const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
  const key = hasModifier ? event.key === "k" && !event.altKey && "/" : !isTyping && event.key;
  const [pane, id, view] = SHORTCUTS.get(key || "") ?? [];
  if (!id) return;
  event.preventDefault();
  showPane(pane);
  if (view) showView(view);
  const target = byId(id, HTMLElement);
  (target.hidden ? byId("query", HTMLElement) : target).focus();
  if (target instanceof HTMLInputElement) target.select();
});

for (const tab of byId("tabs", HTMLElement).querySelectorAll("button")) {
  tab.onclick = () => showPane(tab.dataset.pane ?? "reader");
}

const root = document.documentElement;
root.style.colorScheme = localStorage.getItem("theme") ?? "";
byId("theme", HTMLElement).onclick = () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const wanted = (root.style.colorScheme || system) === "dark" ? "light" : "dark";
  // Choosing what the system has is choosing to follow it.
  root.style.colorScheme = wanted === system ? "" : wanted;
  localStorage.setItem("theme", root.style.colorScheme);
};
