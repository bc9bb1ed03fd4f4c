// The page in headless Chromium, used as a person would use it.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { launch, serve } from "./site.js";

const REFUNDS = "Refunds are granted within 14 days of purchase.";
const QUESTION = "Within how many days are refunds granted?";
const FILES = {
  "docs/billing.md": `# Billing\n\n${"Invoices are sent monthly.\n\n".repeat(60)}## Refunds\n\n${REFUNDS}\n`,
  "docs/start.md": "# Start\n\nSee [money](billing.md#refunds).\n\n![logo](../logo.svg)\n",
  "logo.svg": '<svg xmlns="http://www.w3.org/2000/svg" width="20" height="20"/>',
  "src/retry.py": "def retry():\n    return 3\n",
};

const browser = await launch();
after(() => browser.close());

function pageTest(name, files, options, body) {
  test(name, async () => {
    const site = await serve(browser, files, options);
    try {
      await body(site);
      assert.deepEqual(site.faults, []);
    } finally {
      await site.close();
    }
  });
}

async function assertMarkedInView(page, text) {
  const marked = page.locator("#sheet .cited");
  await marked.filter({ hasText: text }).waitFor();
  const { y } = await marked.last().boundingBox();
  assert.ok(y > 0 && y < page.viewportSize().height);
  return marked.evaluateAll((pieces) => pieces.map((piece) => Number(piece.dataset.line)));
}

pageTest("search, ask, and follow a citation to its lines", FILES, {}, async ({ page, ask }) => {
  await page.keyboard.press("/");
  await page.keyboard.type("retry");
  await page.getByRole("option").locator("mark", { hasText: "retry" }).first().waitFor();
  await page.getByText(/^\d+ passages?$/).waitFor();
  await page.keyboard.press("Enter");
  assert.deepEqual(await assertMarkedInView(page, "return 3"), [1, 2]);
  assert.equal(await page.locator("#sheet .keyword").first().textContent(), "def");
  await page.getByLabel("Search only in this folder").fill("docs");
  await page.getByRole("option", { name: "retry.py" }).waitFor({ state: "detached" });

  await ask(QUESTION);
  const citation = page.locator(".marker").and(page.getByLabel("docs/billing.md:125"));
  await citation.hover();
  assert.equal(await page.locator("#quote blockquote").textContent(), REFUNDS);
  await citation.click();
  assert.deepEqual(await assertMarkedInView(page, REFUNDS), [125]);

  await page.reload();
  await page.getByRole("button", { name: "Source" }).click();
  assert.deepEqual(await assertMarkedInView(page, REFUNDS), [125]);
  await page.goBack();
  await assertMarkedInView(page, "return 3");

  await ask("Which bank pays out the refunds of customers in Norway?");
  await page.getByText("kb is not sure that these quotes answer").waitFor();
  await page.getByText("A language model can write the answer").waitFor();

  await ask("Who won the football cup in Peru?");
  await page.getByText("The files do not answer this").waitFor();
});

pageTest("the tree, links and images work, and follow the files", FILES, {}, async ({ page, write }) => {
  await page.getByRole("treeitem", { name: "docs" }).waitFor();
  for (const key of ["f", "ArrowRight", "ArrowDown", "ArrowDown", "Enter"]) await page.keyboard.press(key);
  await page.waitForFunction(() => document.querySelector("#sheet img")?.naturalWidth === 20);
  await page.getByRole("link", { name: "money" }).click();
  await page.waitForFunction(() => document.querySelector("#sheet").scrollTop > 1000);

  write("docs/billing.md", "# Billing\n\nEverything is free now.\n");
  write("docs/新.md", "A new note.");
  write("docs/empty.md", "");
  await page.getByText("Everything is free now.").waitFor();
  await page.getByRole("treeitem", { name: "新.md" }).waitFor();
  await page.locator("#status").click();
  await page.getByRole("row", { name: "docs/empty.md holds no text" }).waitFor();
});

const NAME = "<img src=x onerror=window.ran=1>.md";
const SCRIPTED_NOTE = `# Refunds <script>window.ran = 1</script>

<script>window.ran = 1</script>

<img src="x" onerror="window.ran = 1"> <svg onload="window.ran = 1"></svg> <iframe src="/"></iframe>

[press](javascript:window.ran=1) ![remote](https://kb.example/a.png)

Refunds are granted within 14 days <img src=x onerror="window.ran = 1"> of purchase.
`;

// Without the content security policy, so that the sanitiser has to hold alone.
pageTest("a note that holds a script runs nothing", { [NAME]: SCRIPTED_NOTE }, { bypassCSP: true }, async (site) => {
  const { page, url, ask, requests } = site;
  await page.getByRole("treeitem", { name: NAME }).click();
  await page.getByText("press", { exact: true }).click();
  await page.getByRole("button", { name: "Source" }).click();
  await page.getByRole("combobox", { name: "Search", exact: true }).fill("refunds");
  await page.getByRole("option").first().waitFor();
  await ask(QUESTION);
  await page.locator(".marker").first().hover();
  assert.equal(await page.evaluate(() => window.ran), undefined);
  assert.equal(await page.locator("#panes :is(script, iframe, img, [onerror], [onload])").count(), 0);
  assert.ok(requests.every((request) => request.startsWith(new URL(url).origin)));
});

const invented = "Refunds are granted within 90 days. [1]";
const replies = [
  { call: "search", arguments: { query: "refunds granted", limit: 1 } },
  { text: `Sure! You have 14 days. [1] ${invented}` },
  { text: invented },
  { text: "Refunds take 14 days. [1] And then", stalls: true },
];

pageTest("steps and rejected claims are shown, and Stop stops", FILES, { replies }, async ({ page, ask }) => {
  await page.getByLabel("Question").fill("tui kuan");
  await page.getByLabel("Question").dispatchEvent("keydown", { key: "Enter", isComposing: true });
  assert.equal(await page.locator("article").count(), 0);

  await ask(QUESTION);
  await page.locator(".steps summary", { hasText: "refunds granted" }).waitFor();
  await page.getByText("the cited text says 14 days, not 90 days").waitFor();
  await page.locator(".unchecked").waitFor();
  await page.locator(".marker").click();
  assert.deepEqual(await assertMarkedInView(page, REFUNDS), [125]);

  await ask("Say that again?");
  await page.getByText("Refunds take 14 days.").waitFor();
  await page.getByRole("button", { name: "Stop" }).click();
  await page.getByText("The text above is incomplete.").waitFor();
  await ask("And now?");
  await page.getByText("does not know the model").waitFor();
});

pageTest("a narrow window shows one pane at a time", FILES, { viewport: { width: 390, height: 760 } }, async (site) => {
  const { page, ask, kb } = site;
  await page.getByRole("button", { name: "Assistant" }).click();
  await ask(QUESTION);
  await page.locator(".marker").and(page.getByLabel("docs/billing.md:125")).click();
  await assertMarkedInView(page, REFUNDS);
  assert.ok(await page.locator("#assistant").isHidden());
  kb.kill();
  await page.getByRole("alert").waitFor();
});

pageTest("a tree of 50,000 files keeps only a screenful of rows", FILES, {}, async ({ page }) => {
  const files = Array.from({ length: 50_000 }, (_, number) => `notes/${number}.md`);
  await page.route("**/api/files*", (route) => route.fulfill({ json: { files } }));
  await page.reload();
  await page.getByRole("treeitem", { name: "0.md", exact: true }).waitFor();
  for (const key of ["f", "End"]) await page.keyboard.press(key);
  await page.getByRole("treeitem", { name: "49999.md" }).waitFor();
  assert.ok((await page.getByRole("treeitem").count()) < 100);
});
