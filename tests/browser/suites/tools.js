// What the command line has: filters, collections, related notes, symbols and the check of a text.

import assert from "node:assert/strict";
import { FILES, QUESTION, REFUNDS, numbered } from "../files.js";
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
  await page.getByLabel("Tag").fill("travel");
  await page.getByText("1 passage", { exact: true }).waitFor();
  await page.getByRole("option", { name: "Ferry.md" }).waitFor();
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
    .fill("Invoices are sent monthly. Refunds are granted within 90 days of purchase.");
  await page.getByRole("button", { name: "Check" }).click();
  await page.getByText("1 of 2 claims supported").waitFor();
  await page.locator("#claims article", { hasText: "Contradicted" }).getByRole("link").first().click();
  assert.deepEqual(await marked(REFUNDS), [125]);
});
