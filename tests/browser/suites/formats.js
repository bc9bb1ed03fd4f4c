// Each kind of document looks as its own program shows it.

import assert from "node:assert/strict";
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
});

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
