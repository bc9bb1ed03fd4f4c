// What the command line has: filters, collections, related notes, symbols and the check of a text.

import assert from "node:assert/strict";
import { renameSync } from "node:fs";
import { FILES, PDF, QUESTION, REFUNDS, numbered } from "../files.js";
import { eventually, pageTest } from "../site.js";

const VAULT = {
  "trips/Ferry.md": `---\ntags: [travel]\ndate: 2020-05-01\naliases: [Boat]\n---\n# Ferry\n\n${numbered(60, (day) => `Day ${day} at sea.\n\n`)}## Times of day\n\nThe ferry leaves at noon.\n`,
  "daily/Monday.md":
    "# Monday\n\nBooked [[ferry#Times of day|the crossing]] on the [[Boat]], not [[Nowhere]].\n\n![[map 1.gif]]\n",
  "daily/Bus.md": "# Bus\n\nThe bus leaves at nine.\n",
  "attachments/map 1.gif": Buffer.from("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7", "base64"),
};

pageTest("wikilinks, backlinks and filters", { files: VAULT }, async ({ page, open, sees, marked, answer }) => {
  await open("path=daily/Monday.md");
  await eventually("the embedded image shows", () =>
    page.evaluate(() => document.querySelector("#sheet img")?.naturalWidth === 1),
  );
  assert.deepEqual(await page.locator("#sheet a[href]").allTextContents(), ["the crossing", "Boat"]);
  await page.getByRole("link", { name: "the crossing" }).click();
  await sees(page.locator("#sheet").getByText("The ferry leaves at noon."));
  await page.getByRole("region", { name: "Links here" }).getByRole("link", { name: "Monday.md" }).click();
  assert.deepEqual(await marked("Booked"), [3]);

  await page.getByRole("button", { name: "Filters", exact: true }).click();
  await page.getByLabel("Since").fill("soon");
  await page
    .locator("#search-state")
    .getByText(/soon.*\d{4}-\d\d-\d\d/)
    .waitFor();
  await page.getByLabel("Since").fill("");
  await page.getByLabel("Folder", { exact: true }).fill("trps");
  assert.match(await (await answer("When does the ferry leave?")).textContent(), /No indexed folder is called trps/);
  await page.getByLabel("Folder", { exact: true }).fill("");
  await page.getByLabel("Tag").fill("travel");
  await page.getByText("1 passage", { exact: true }).waitFor();
  await page.getByRole("option", { name: /Ferry\.md.* · 2020-05-01/ }).waitFor();
  await page.getByText("Only in: Tag travel").waitFor();
  assert.doesNotMatch(await (await answer("When does the bus leave?")).textContent(), /at nine/);
  await page.getByRole("button", { name: "Clear the filters" }).click();
  await page.getByRole("treeitem", { name: "daily" }).waitFor();
});

pageTest("a collection is browsed, searched and asked", { files: { "own.md": "Nothing much." } }, async (site) => {
  const { page, write, run, search, answer, marked } = site;
  for (const [path, contents] of Object.entries(FILES)) write(`../shop/${path}`, contents);
  run("collection", "add", "shop", "../shop");
  await page.getByRole("checkbox", { name: "shop" }).check();
  await search("nothing much");
  await page.getByRole("option", { name: "work://own.md" }).click();
  await marked("Nothing much.");
  await page.getByRole("checkbox", { name: "this folder" }).uncheck();
  await page.locator("#query").fill("");
  await page.getByRole("treeitem", { name: "work" }).waitFor({ state: "detached" });
  await page.getByRole("treeitem", { name: "shop" }).click();
  await page.getByRole("treeitem", { name: "docs" }).click();
  await page.getByRole("treeitem", { name: "start.md" }).click();
  await eventually("its image shows", () =>
    page.evaluate(() => document.querySelector("#sheet img")?.naturalWidth === 20),
  );
  await page.getByRole("link", { name: "money" }).click();
  await page.locator("#path", { hasText: "shop://docs/billing.md" }).waitFor();

  await search("retry");
  await page.getByRole("option", { name: "shop://src/retry.py" }).waitFor();
  const citation = (await answer(QUESTION)).locator(".marker").first();
  await page.getByRole("checkbox", { name: "shop" }).uncheck();
  await citation.click();
  assert.deepEqual(await marked(REFUNDS), [125]);
});

pageTest("a collection or a folder that is gone is dropped, with a word", { files: FILES }, async (site) => {
  const { page, write, run, path, search } = site;
  write("../shop/hours.md", "The shop opens at nine.");
  const tickShop = async () => {
    run("collection", "add", "shop", "../shop");
    await page.getByRole("checkbox", { name: "shop" }).check();
    await page.getByRole("treeitem", { name: "shop" }).waitFor();
  };
  const notice = page.locator("#notice");
  await tickShop();
  await page.goto("about:blank");
  run("collection", "remove", "shop");
  await page.goto(site.url);
  await notice.getByText("The collection shop is gone").waitFor();

  await tickShop();
  assert.ok(await notice.isHidden());
  run("collection", "remove", "shop");
  await search("refunds");
  await notice.getByText("The collection shop is gone").waitFor();
  await page
    .getByRole("option", { name: /\sdocs\/billing\.md/ })
    .first()
    .waitFor();

  await page.getByRole("button", { name: "Filters", exact: true }).click();
  await page.getByLabel("Folder", { exact: true }).fill("docs");
  renameSync(path("docs"), path("manual"));
  await notice.getByText("The folder docs is gone").waitFor();
  assert.equal(await page.getByLabel("Folder", { exact: true }).inputValue(), "");
  await page.getByRole("option", { name: "manual/billing.md" }).first().waitFor();
});

function subscribe({ write, run, runIn, path }) {
  for (const [name, contents] of Object.entries({ ...FILES, "guide.pdf": PDF })) write(`../team/${name}`, contents);
  runIn("../team", "index", ".");
  runIn("../team", "publish", path("../share"), "--yes");
  run("collection", "add", "team", path("../share"));
}

pageTest(
  "a published collection says which snapshot it is, and follows the next",
  { files: { "own.md": "Nothing much." }, prepare: subscribe },
  async (site) => {
    const { page, write, run, runIn, path, search, answer, marked, open } = site;
    const edition = (place, number) => page.locator(place).getByText(`team is snapshot ${number} of`).waitFor();
    await page.getByText("Until it is, kb searches all of your collections.").waitFor();
    await search("refunds");
    await edition("#search-state", 1);
    await (await answer(QUESTION)).locator(".marker").first().click();
    assert.deepEqual(await marked(REFUNDS), [125]);
    await edition("#turns", 1);
    await edition("#remarks", 1);

    write("../team/docs/billing.md", `# Billing\n\n${REFUNDS}\n`);
    runIn("../team", "publish", path("../share"), "--yes");
    await edition("#remarks", 2);
    assert.deepEqual(await marked(REFUNDS), [3]);

    await page.getByRole("region", { name: "Links here" }).getByRole("link", { name: "start.md" }).click();
    await page.locator("#sheet .unloaded", { hasText: "logo" }).waitFor();
    await open("path=team://guide.pdf");
    await page.locator("#sheet .division").first().waitFor();
    assert.equal(await page.getByRole("link", { name: "Open the original" }).count(), 0);

    await page.locator("#status[data-kind=ready]").click();
    await edition("#sheet", 2);
    assert.deepEqual(await page.locator("#sheet dt").allTextContents(), ["Files"]);
    await page.getByRole("button", { name: "History" }).click();
    await page.getByText("Conversations are saved only in a workspace.").waitFor();
    // The user's own cache holds the copy.
    await site.stop();
    run("collection", "remove", "team");
  },
);

const CODE = { ...FILES, "src/main.py": "from retry import retry\n\n\ndef main():\n    print(retry())\n" };

pageTest("a click on a name lists its definition and uses, and a text is verified", { files: CODE }, async (site) => {
  const { page, open, marked } = site;
  await open("path=src/main.py");
  await page.locator('#sheet [data-line="5"]').getByText("retry").click();
  await page.getByRole("region", { name: "2 uses" }).getByRole("link", { name: "src/main.py:5" }).waitFor();
  await page.getByRole("region", { name: "1 definition" }).getByRole("link").click();
  assert.deepEqual(await marked("def retry"), [1]);

  await page.keyboard.press("v");
  await page
    .getByLabel("Text to verify")
    .fill("Invoices are sent monthly. Refunds are granted within 90 days of purchase.\n\nIs that so?");
  await page.getByRole("button", { name: "Check" }).click();
  await page.getByText("1 of 2 claims supported · headings, questions and lead-ins not checked: 1").waitFor();
  await page.locator("#claims article", { hasText: "Contradicted" }).getByRole("link").first().click();
  assert.deepEqual(await marked(REFUNDS), [125]);
});
