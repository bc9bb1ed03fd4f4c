// The reader's place is held by its text, through slow images, edits, renames, Back and reloads.

import assert from "node:assert/strict";
import { renameSync } from "node:fs";
import { BILLING, FILES, QUESTION, REFUNDS, numbered, picture } from "../files.js";
import { PHONE, eventually, pageTest } from "../site.js";

/** Scrolls to an element as a reader would, and returns a check that it is still, or again, just there. */
async function settleOn(page, locator) {
  await locator.evaluate((element) => {
    const ended = new Promise((resolve) =>
      document.querySelector("#sheet").addEventListener("scrollend", () => resolve()),
    );
    element.scrollIntoView({ block: "start" });
    return ended;
  });
  const top = async () => (await locator.boundingBox())?.y - (await page.locator("#sheet").boundingBox()).y;
  const before = await top();
  return () => eventually(`${locator} is where it was`, async () => Math.abs((await top()) - before) < 3);
}

const imagesLoaded = (page) =>
  eventually("the images have loaded", () =>
    page.evaluate(() => document.querySelector("#sheet img") && [...document.images].every((image) => image.complete)),
  );

const STEPS = numbered(60, (number) => `Step ${number} is done.\n\n`);
const ILLUSTRATED = {
  ...FILES,
  ...Object.fromEntries([1, 2, 3].map((number) => [`shots/${number}.svg`, picture(400, 900)])),
  "setup.md": `# Setup\n\n${numbered(3, (number) => `![shot](shots/${number}.svg)\n\n`)}Then press the zebra button.\n\n## Steps\n\n${STEPS}`,
};

pageTest("the place is kept while images load and the file is edited", { files: ILLUSTRATED }, async (site) => {
  const { page, search, sees, open, back, write, path } = site;
  await page.route("**/api/image*", (route) => setTimeout(() => route.continue().catch(() => {}), 300));
  await search("zebra");
  await page.getByRole("option", { name: "zebra" }).click();
  await imagesLoaded(page);
  await sees(page.locator("#sheet mark", { hasText: "zebra" }));

  const isInPlace = await settleOn(page, page.locator("#sheet").getByText("Step 30 is done."));
  await open("path=src/retry.py");
  await page.locator("#sheet .keyword").first().waitFor();
  await back();
  await imagesLoaded(page);
  await isInPlace();
  await page.reload();
  await imagesLoaded(page);
  await isInPlace();

  write("setup.md", numbered(20, (number) => `New paragraph ${number}.\n\n`) + ILLUSTRATED["setup.md"]);
  await page.locator("#sheet").getByText("New paragraph 20.").waitFor();
  await isInPlace();
  assert.equal(await page.locator("#sheet mark").textContent(), "zebra");

  renameSync(path("setup.md"), path("install.md"));
  await page.getByText("setup.md is gone. Its text is now in this file.").waitFor();
  assert.match(page.url(), /path=install\.md/);
  await isInPlace();
});

const LONG = {
  "log.txt": numbered(9000, (number) => (number % 100 ? `${number}\n` : `entry ${number}\n`)),
  "long.py": `def long():\n${numbered(66, (number) => `    a = ${number}\n`)}    return quokka\n`,
};

pageTest(
  "a match in a long passage is brought into view, and a long file keeps its line",
  { files: LONG },
  async (site) => {
    const { page, search, sees, open, back, marked } = site;
    await search("quokka");
    await page.keyboard.press("Enter");
    await sees(page.locator("#sheet mark", { hasText: "quokka" }));

    await open("path=log.txt&lines=6000");
    assert.deepEqual(await marked("entry 6000"), [6000]);
    const isInPlace = await settleOn(page, page.locator("#sheet").getByText("entry 7500"));
    await page.reload();
    await isInPlace();
    await open("path=long.py");
    await page.locator("#sheet .keyword").first().waitFor();
    await back();
    await isInPlace();
    await page.getByRole("button", { name: "Show earlier lines" }).click();
    await page.locator("#sheet").getByText("entry 4000").waitFor();
    await sees(page.locator("#sheet").getByText("5010").last());
  },
);

pageTest("a citation follows its quote, or says that it is gone", { files: FILES }, async (site) => {
  const { page, answer, write, path, marked } = site;
  const citation = (await answer(QUESTION)).locator(".marker").first();
  await citation.hover();
  assert.equal(await page.locator("#quote blockquote").textContent(), REFUNDS);
  const edited = "A new line.\n\n".repeat(5) + BILLING;
  write("docs/billing.md", edited);
  await citation.click();
  assert.deepEqual(await marked(REFUNDS), [135]);
  await page.getByRole("button", { name: "Source" }).click();
  assert.deepEqual(await marked(REFUNDS), [135]);

  write("docs/billing.md", edited.replace("14 days", "140 days"));
  await page.getByText("The quoted text is no longer in this file.").waitFor();
  assert.equal(await page.locator("#sheet .cited").count(), 0);

  renameSync(path("docs/billing.md"), path("docs/money.md"));
  write("docs/money.md", `# Money\n\n${REFUNDS}\n`);
  await citation.click();
  assert.deepEqual(await marked(REFUNDS), [3]);
});

const TWICE = `# Shop\n\n${REFUNDS}\n\n${"Wrapping is free.\n\n".repeat(9)}# Outlet\n\n${REFUNDS}\n`;
const citesSecond = [{ call: "read", arguments: { path: "twice.md", offset: 23 } }, { text: `${REFUNDS} [1]` }];

pageTest(
  "a citation opens the same copy of a sentence after an edit above it",
  { files: { "twice.md": TWICE }, replies: citesSecond },
  async ({ page, answer, write, marked }) => {
    await (await answer(QUESTION)).getByText("twice.md:25").waitFor();
    // This moves the first copy to the line that was cited.
    const added = "A new line.\n\n".repeat(11);
    write("twice.md", added + TWICE);
    await page.reload();
    await page.locator(".marker").click();
    assert.deepEqual(await marked(REFUNDS), [47]);
    write("twice.md", `${added}${REFUNDS}\n\n${added}${TWICE}`);
    await page.locator("#sheet .cited[data-line='71']").waitFor();
  },
);

const FILLER = numbered(40, (number) => `Paragraph ${number}.\n\n`);
const RAW = {
  "raw.md": `# Raw\n\nFirst.\n\n<table>\n${numbered(50, (row) => `<tr><td>${row === 3 ? "wombat" : row}</td></tr>\n`)}</table>\n\nLast.\n\n## More\n\n${FILLER}`,
  "alt.md": `# Alt\n\nFirst.\n\n![a sleeping numbat](tall.svg)\n\n${FILLER}`,
  "tall.svg": picture(300, 1500),
  "folded.md": `# Folded\n\n<details>\n<summary>All steps</summary>\n\n${STEPS}</details>\n\n${FILLER}`,
};

pageTest("a match in raw HTML or a description, and a place in a fold, are in view", { files: RAW }, async (site) => {
  const { page, search, sees, open, back } = site;
  for (const word of ["wombat", "numbat"]) {
    await search(word);
    await page.getByRole("option", { name: word }).click();
    await sees(page.locator("#sheet .prose mark", { hasText: word }));
  }
  await open("path=folded.md");
  await page.getByText("All steps").click();
  const isInPlace = await settleOn(page, page.locator("#sheet").getByText("Step 30 is done."));
  await open("path=raw.md");
  await page.locator("#sheet table").waitFor();
  await back();
  await sees(page.locator("#sheet").getByText("Step 31 is done."));
  await isInPlace();
});

const blank = (name) => Object.fromEntries(Array.from({ length: 60 }, (_, at) => [`${name}/${at + 10}.md`, ""]));

pageTest("the index's page keeps its place while it changes", { files: { ...FILES, ...blank("z") } }, async (site) => {
  const { page, open, write } = site;
  await open("index");
  const isInPlace = await settleOn(page, page.getByRole("row", { name: "z/30.md" }));
  for (const path of Object.keys(blank("a"))) write(path, "");
  await page.getByRole("heading", { name: "120 skipped" }).waitFor();
  await isInPlace();
});

const NOTES = Object.fromEntries(
  Array.from({ length: 19 }, (_, at) => [`note${at}.md`, `# Note ${at}\n\nThe ferry ${at} leaves at noon.\n`]),
);

pageTest("the hits stay put when a file changes", { files: NOTES }, async ({ page, search, write }) => {
  await search("ferry");
  await page.getByText("19 passages").waitFor();
  const name = await page.getByRole("option").nth(12).locator("strong").textContent();
  const hit = page.getByRole("option").filter({ has: page.getByText(name, { exact: true }) });
  await hit.evaluate((option) => option.scrollIntoView());
  const { y } = await hit.boundingBox();
  write("new.md", "Some boats carry cars, and a few are called a ferry.");
  await page.getByText("20 passages").waitFor();
  assert.ok(Math.abs((await hit.boundingBox()).y - y) < 100);
});

pageTest("a click holds while the hits are ranked anew", { files: NOTES }, async ({ page, search, write }) => {
  await search("ferry");
  await page.getByText("19 passages").waitFor();
  await page.getByRole("option").first().hover();
  await page.mouse.down();
  const searched = page.waitForResponse(/\/api\/search/);
  write("new.md", "Some boats carry cars, and a few are called a ferry.");
  await searched;
  await page.evaluate(() => new Promise((resolve) => setTimeout(resolve, 200)));
  await page.mouse.up();
  await page.locator("#sheet mark").first().waitFor();
  await page.getByText("20 passages").waitFor();
});

pageTest("on a phone, Back returns to the pane that was left", { files: FILES, viewport: PHONE }, async (site) => {
  const { page, search, answer, back, marked, sees } = site;
  await search("refunds");
  await page.getByRole("option").first().click();
  await marked(REFUNDS);
  await back();
  await sees(page.locator("#query"));

  await page.getByRole("button", { name: "Assistant" }).click();
  const citation = (await answer(QUESTION)).locator(".marker").first();
  for (let times = 0; times < 2; times++) {
    await citation.click();
    await marked(REFUNDS);
    assert.ok(await page.locator("#assistant").isHidden());
    await back();
    await sees(page.locator("#question"));
  }
});
