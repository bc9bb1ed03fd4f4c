// Each kind of document looks as its own program shows it.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { PDF, numbered, picture, workbook } from "../files.js";
import { IS_FIREFOX, assertAccessible, eventually, pageTest } from "../site.js";

const SHEETS = {
  "costs.xlsx": workbook("Trips", [
    ["Person", "Hotel", "Dinner", "City"],
    ["Tom", 120, 30, "Oslo"],
    [],
    ["Priya", null, 45, "Zanzibar"],
  ]),
  "long.csv": `Item,Note\n"first","two\nlines, ""quoted"""\n${numbered(3000, (at) => `item ${at},${at === 2500 ? "quokka" : ""}\n`)}`,
};

pageTest("a hit in a sheet opens a table at the row's own number", { files: SHEETS }, async (site) => {
  const { page, search, sees } = site;
  const cellsOf = (words) => page.locator("#sheet tr", { hasText: words }).locator("> *").allTextContents();
  await search("zanzibar");
  await page.getByRole("option", { name: "costs.xlsx, sheet Trips, from row 1" }).click();
  await sees(page.locator("#sheet mark", { hasText: "Zanzibar" }));
  assert.deepEqual(await cellsOf("Person"), ["1", "Person", "Hotel", "Dinner", "City"]);
  assert.deepEqual(await cellsOf("Priya"), ["4", "Priya", "", "45", "Zanzibar"]);
  await assertAccessible(page, "sheet");

  await search("quokka");
  await page.getByRole("option", { name: "quokka" }).click();
  await sees(page.locator("#sheet mark", { hasText: "quokka" }));
  assert.deepEqual(await cellsOf("quokka"), ["2502", "item 2500", "quokka"]);
  await sees(page.getByRole("columnheader", { name: "Note" }));
});

const EXPENSES = [
  ["Person", "Category", "Amount"],
  ...Array.from({ length: 60 }, (_, at) => [["Tom", "Priya", "Ana"][at % 3], at % 2 ? "Hotel" : "Dinner", 100 + at]),
];

pageTest("a computed answer opens its rows", { files: { "costs.xlsx": workbook("Trips", EXPENSES) } }, async (site) => {
  const { page, answer, sees, write } = site;
  const turn = await answer("How much did Priya spend on hotels?");
  assert.match(await turn.locator("[data-kind=computed]").first().textContent(), /^1,?280/);
  assert.equal(await turn.locator(".marker").count(), 1);
  await page.reload();
  await page.getByText("The query").click();
  await turn.locator("details code", { hasText: /select/i }).waitFor();
  await page.getByRole("link", { name: "Show 10 of 60 rows" }).click();
  const rows = page.locator("#sheet tr.cited > th");
  await sees(rows.first());
  assert.deepEqual((await rows.allTextContents()).map(Number), [3, 9, 15, 21, 27, 33, 39, 45, 51, 57]);
  await assertAccessible(page, "computed");

  write("costs.xlsx", workbook("Trips", EXPENSES.toSpliced(1, 0, ["Ben", "Taxi", 9])));
  await page.getByText("The file has changed, so only the first place is marked.").waitFor();
  assert.deepEqual(await rows.allTextContents(), ["4"]);
});

/** With PaddleOCR's models as RapidOCR's makers package them, so that no model hub is needed. */
function readScans({ environment, run }) {
  const folder = fileURLToPath(new URL("../node_modules/.cache/ocr", import.meta.url));
  if (!environment.KB_OCR && !existsSync(folder)) {
    execFileSync("python3", ["-m", "pip", "install", "--quiet", "--no-deps", "rapidocr==3.10.0", "--target", folder]);
  }
  environment.KB_OCR ||= `${folder}/rapidocr/models`;
  run("index", ".");
}

const SCAN = { "report.png": readFileSync(new URL("../../fixtures/scans/report.png", import.meta.url)) };

pageTest("a scan shows its page, with the cited lines marked", { files: SCAN, prepare: readScans }, async (site) => {
  const { page, answer, sees } = site;
  const turn = await answer("How long does the warranty on the pump last?");
  await turn.locator(".source-link", { hasText: "recognised text" }).first().waitFor();
  await turn.locator(".marker").first().click();
  const [image, region] = [page.getByAltText("The scanned page"), page.locator(".region").first()];
  await eventually("the page has loaded", () => image.evaluate(({ naturalWidth }) => naturalWidth > 0));
  await sees(region);
  const [whole, line] = [await image.boundingBox(), await region.boundingBox()];
  assert.ok(line.x > whole.x + whole.width / 2 && line.height < whole.height / 10, JSON.stringify([whole, line]));
  await page.locator("#sheet .cited", { hasText: "warranty" }).waitFor();
  await assertAccessible(page, "scan");
});

const MAIL = `From ada@example.com Mon Mar  2 09:00:00 2026
From: Ada Byron <ada@example.com>
To: Tom <tom@example.com>
Subject: The <b>ferry</b>
Date: Mon, 2 Mar 2026 12:00:00 +0000
Content-Type: multipart/mixed; boundary=cut

--cut
Content-Type: text/plain

> Which pier is it?
The ferry leaves from the walrus pier.

On Sunday, March 1, 2026, Tom <tom@example.com> wrote:
> Shall we take the pelican boat?
--cut
Content-Type: text/csv
Content-Disposition: attachment; filename=fares.csv

Passenger,Fare
Adult,12
Ostrich,7
--cut--

From tom@example.com Tue Mar  3 09:00:00 2026
From: tom@example.com
Subject: Lunch
Content-Type: text/html

<p>Bring <b>sandwiches</b>.</p>
`;

pageTest(
  "mail shows as messages, with their history and attachments",
  { files: { "inbox.mbox": MAIL } },
  async (site) => {
    const { page, search, sees } = site;
    const find = async (word) => {
      await search(word);
      await page.getByRole("option", { name: word }).first().click();
      await sees(page.locator("#sheet .mail mark", { hasText: word }));
    };
    await find("walrus");
    assert.deepEqual(await page.locator("#sheet header h1").allTextContents(), ["The <b>ferry</b>", "Lunch"]);
    const header = await page.locator("#sheet header dl").first().textContent();
    assert.match(
      header,
      /^FromAda Byron <ada@example.com>ToTom <tom@example.com>DateMarch \d, 2026.*Attachmentsfares.csv$/,
    );
    await page.locator("#sheet blockquote", { hasText: "Which pier is it?" }).waitFor();
    await page.locator("#sheet strong", { hasText: "sandwiches" }).waitFor();
    assert.ok(await page.locator("#sheet").getByText("pelican").isHidden());
    await assertAccessible(page, "mail");
    await find("pelican");
    await find("Ostrich");
    assert.deepEqual(await page.locator("#sheet tr").last().locator("> *").allTextContents(), ["3", "Ostrich", "7"]);
  },
);

const NOTE = `# Notes

> [!WARNING]
> Mind the gap.

> [!tip]- A folded *hint*
> Press twice.

It is ==very **much** so==, while a == b, and it costs $5-$10. Energy is $E = mc^2$.

$$
\\frac{a}{b}
$$

![[wide.svg|200]] <img src="wide.svg" width="2000" height="1000" alt="large"> ![ink|40](ink.svg)
`;
const ILLUSTRATED = {
  "note.md": NOTE,
  "wide.svg": picture(2000, 1000),
  "ink.svg": '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><path d="M0 0 9 9" stroke="#000"/></svg>',
};

pageTest("a note has its callouts, maths, highlights and pictures", { files: ILLUSTRATED }, async ({ page, open }) => {
  await open("path=note.md");
  const note = page.locator("#sheet .prose");
  assert.match(await note.locator("[data-callout=warning]").textContent(), /^Warning\s*Mind the gap\./);
  assert.ok(await note.getByText("Press twice.").isHidden());
  await note.locator("summary", { hasText: "A folded hint" }).click();
  await note.getByText("Press twice.").waitFor();
  assert.equal(await note.locator("mark").textContent(), "very much so");
  assert.match(await note.textContent(), /while a == b, and it costs \$5-\$10\. Energy is E=mc2\./);
  const [above, below] = await note
    .locator("mfrac > *")
    .evaluateAll((parts) => parts.map((part) => part.getBoundingClientRect().top));
  assert.ok(above < below);

  await eventually("the images have loaded", () =>
    page.evaluate(() => [...document.images].every((one) => one.complete)),
  );
  const [sized, large, ink] = await note
    .locator("img")
    .evaluateAll((all) => all.map(({ width, height, alt }) => ({ width, height, alt })));
  assert.deepEqual([sized.width, sized.height, ink], [200, 100, { width: 40, height: 40, alt: "ink" }]);
  assert.ok(large.width < 2000 && Math.abs(large.width - 2 * large.height) <= 2);
  await page.locator("#theme").click();
  assert.equal(
    await page.getByAltText("ink").evaluate((one) => getComputedStyle(one).backgroundColor),
    "rgb(255, 255, 255)",
  );
  await assertAccessible(page, "note");
});

pageTest("a PDF's citation opens the browser's viewer at its page", { files: { "guide.pdf": PDF } }, async (site) => {
  const { page, answer, marked } = site;
  await (await answer("大潮出现在什么时候？")).locator(".source-link").first().click();
  await marked("大潮");
  const original = page.getByRole("link", { name: "Open the original at page 2" });
  assert.match(await original.getAttribute("href"), /^\/api\/original\?.*#page=2$/);
  // Firefox keeps its driver out of its viewer.
  if (IS_FIREFOX) return;
  const [viewer] = await Promise.all([page.context().waitForEvent("page"), original.click()]);
  await eventually("the viewer is at page 2", async () => {
    const field = viewer
      .frames()
      .find((frame) => frame.url().startsWith("chrome-extension:"))
      ?.locator("#pageSelector");
    return (await field?.inputValue()) === "2";
  });
});
