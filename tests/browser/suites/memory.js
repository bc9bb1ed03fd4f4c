// Conversations, the place and the right to enter outlast a reload and a restart.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { FILES, QUESTION, REFUNDS } from "../files.js";
import { DOWNLOADS, eventually, pageTest } from "../site.js";

const UNSURE = "Which bank pays out the refunds of customers in Norway?";

pageTest("conversations are saved, reopened, exported and deleted", { files: FILES }, async ({ page, answer }) => {
  const history = page.getByRole("button", { name: "History" });
  const first = page.getByRole("listitem").filter({ hasText: UNSURE });
  await answer(UNSURE);
  await page.reload();
  await page.locator("#turns").getByText(REFUNDS).waitFor();
  await answer(QUESTION);

  await page.getByRole("button", { name: "New conversation" }).click();
  await answer("When are invoices sent?");
  await history.click();
  await first.getByRole("button", { name: "2 questions" }).click();
  await page.getByText("kb is not sure that these quotes answer").waitFor();

  await history.click();
  await first.getByRole("button", { name: "Export" }).click();
  // A download has another name until it is whole.
  const saved = () => readdirSync(DOWNLOADS).find((name) => !/\.(part|crdownload)$/.test(name));
  const read = () => (saved() ? readFileSync(join(DOWNLOADS, saved()), "utf8") : "");
  await eventually("the export is saved", read);
  const exported = read();
  assert.ok(
    exported.includes(`## ${QUESTION}\n\n${REFUNDS} [1]\n\n[1] docs/billing.md:125\n\n> ${REFUNDS}\n`),
    exported,
  );
  assert.match(exported, /kb is not sure/);

  page.once("dialog", (dialog) => dialog.accept());
  await first.getByRole("button", { name: "Delete" }).click();
  await first.waitFor({ state: "detached" });
  await page.getByRole("button", { name: "When are invoices sent?" }).waitFor();
  await page.getByRole("button", { name: "Chat" }).click();
  assert.equal(await page.locator("#turns article").count(), 0);
});

pageTest("a tab and a bookmark carry on after a restart, and a stranger stays out", { files: FILES }, async (site) => {
  const { page, open, marked, stop, start, write } = site;
  await open("path=docs/billing.md&lines=125");
  await marked(REFUNDS);
  const bookmark = page.url();
  assert.equal(bookmark, `${new URL(site.url).origin}/#path=docs/billing.md&lines=125`);

  await stop();
  await page.getByRole("alert").getByText("kb has stopped").waitFor();
  write("new.md", "Written while kb was stopped.");
  await start();
  await page.getByRole("treeitem", { name: "new.md" }).waitFor();
  assert.ok(await page.locator("#offline").isHidden());
  assert.deepEqual(await marked(REFUNDS), [125]);

  const later = await page.context().newPage();
  await later.goto(bookmark.replace("/#", "/?token=outdated#"));
  await later.locator("#sheet .cited").waitFor();

  await later.evaluate(() => localStorage.clear());
  await later.reload();
  await later.getByText("This browser has not been let in yet.").waitFor();
  assert.equal(await later.getByText(REFUNDS).count(), 0);
});
