// Conversations, the place and the right to enter outlast a reload and a restart.

import assert from "node:assert/strict";
import { FILES, QUESTION, REFUNDS } from "../files.js";
import { pageTest } from "../site.js";

const UNSURE = "Which bank pays out the refunds of customers in Norway?";

pageTest("conversations are saved, reopened, exported and deleted", { files: FILES }, async (site) => {
  const { page, answer } = site;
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
  const exported = await site.exported(first);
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

pageTest("each workspace keeps a port of its own, whichever others run", { files: FILES }, async (site) => {
  const { page, write, runIn, serve, stop } = site;
  write("../other/billing.md", "Nothing is refunded.");
  runIn("../other", "index", ".", "--no-embed");
  const portOf = async (folder, ...flags) => new URL(await serve(folder, ...flags)).port;
  const bookmarks = [];
  for (const folder of [".", "../other"]) {
    await stop();
    await page.goto(await serve(folder));
    await page.getByRole("treeitem").first().waitFor();
    bookmarks.push(new URL(page.url()));
  }
  await stop();
  await portOf(".", "--port", bookmarks[1].port);
  assert.notEqual(await portOf("../other"), bookmarks[1].port);

  assert.notEqual(bookmarks[0].port, bookmarks[1].port);
  for (const [at, name] of ["work", "other"].entries()) {
    await stop();
    await serve(`../${name}`);
    await page.goto(bookmarks[at].href);
    await page.locator("#workspace", { hasText: name }).waitFor();
  }
});
