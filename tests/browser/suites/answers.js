// A whole answer: its parts with their evidence, what is missing, what disagrees, and whose words each sentence is.

import assert from "node:assert/strict";
import { FILES, QUESTION, REFUNDS } from "../files.js";
import { assertAccessible, pageTest } from "../site.js";

const OFFICE = {
  "sabbatical.md": "# Sabbatical\n\nThe sabbatical lasts three months.\n",
  "equipment.md": "# Equipment\n\nLaptops are replaced every three years.\n",
  "2025-10-06.md": "# Sales meeting\n\nWe decided to use Salesforce as our CRM.\n",
  "2025-12-08.md": "# Sales meeting\n\nWe are dropping Salesforce for HubSpot.\n",
};

pageTest("each part has its evidence, and files that disagree stand side by side", { files: OFFICE }, async (site) => {
  const { page, answer, marked } = site;
  const both = await answer("How long is the sabbatical, and how often are laptops replaced?");
  const sourcesOf = (words) => both.locator(".part", { hasText: words }).locator(".source-link span").allTextContents();
  assert.deepEqual(await sourcesOf("three months"), ["sabbatical.md:3"]);
  assert.deepEqual(await sourcesOf("three years"), ["equipment.md:3"]);

  await page.getByRole("button", { name: "New conversation" }).click();
  const half = await answer("How often are laptops replaced, and who waters the office plants?");
  await half.getByText("Nothing found for: who waters the office plants?").waitFor();

  await page.getByRole("button", { name: "New conversation" }).click();
  const sides = (await answer("Which CRM did we choose?")).getByRole("group", { name: "disagree" }).locator(".part");
  assert.match((await sides.allTextContents()).join("|"), /^2025-12-08.*HubSpot.*\|2025-10-06.*as our CRM/s);
  const [newer, older] = [await sides.first().boundingBox(), await sides.last().boundingBox()];
  assert.ok(newer.y === older.y && newer.x + newer.width <= older.x);
  await sides.last().locator(".source-link").click();
  assert.deepEqual(await marked("as our CRM"), [3]);
  await assertAccessible(page, "conflict");
});

const LEAVE = "Employees get 15 days of vacation a year.";
const reasoned = [
  { call: "read", arguments: { path: "leave.md" } },
  { text: `${LEAVE} [1] That is 105 days.` },
  { text: "No. A 400 must not be retried. [1]" },
  { text: "Glad to help." },
];

pageTest(
  "stated, computed, inferred and unchecked sentences differ without colour",
  { files: { "leave.md": `# Handbook\n\n${LEAVE} A 400 must not be retried.\n` }, replies: reasoned },
  async ({ page, answer }) => {
    for (const question of ["How much vacation do I get in seven years?", "Should I retry a 400?", "Thanks"]) {
      await answer(question);
    }
    assert.deepEqual(await page.locator(".kind").allTextContents(), ["computed", "conclusion", "unchecked"]);
    const looks = [];
    for (const words of [LEAVE, "That is 105 days.", /^No\.$/, "Glad to help."]) {
      const look = (sentence) => {
        const { fontStyle, textDecorationLine, textDecorationStyle } = getComputedStyle(sentence);
        return [fontStyle, textDecorationLine, textDecorationStyle].join();
      };
      looks.push(await page.locator("#turns .prose").getByText(words).evaluate(look));
    }
    assert.equal(new Set(looks).size, 4, looks.join("\n"));
    await assertAccessible(page, "kinds");
  },
);

const FOOTBALL = "When does the football season start in Peru?";

pageTest(
  "an agent's denial has the nearest passages and a next step, and no raw word",
  { files: FILES, replies: [{ text: "NOT_FOUND" }, { text: "I looked, and the result is NOT_FOUND." }] },
  async ({ page, answer }) => {
    await answer(FOOTBALL);
    await answer(FOOTBALL);
    await page.reload();
    const last = page.locator("#turns article").nth(1);
    await last.locator(".hit").first().locator("strong:not(:empty) ~ p:not(:empty)").waitFor();
    assert.doesNotMatch(await page.locator("#turns").textContent(), /NOT_FOUND/);
    await page.getByRole("button", { name: "Search for these words" }).first().click();
    assert.equal(await page.locator("#query").inputValue(), FOOTBALL);
  },
);

pageTest("a quoted denial has the nearest passages and a next step", { files: FILES }, async ({ page, answer }) => {
  const none = await answer(FOOTBALL);
  await none.getByText("The files do not answer this").waitFor();
  await none.locator(".hit").first().locator("strong:not(:empty) ~ p:not(:empty)").waitFor();

  await page.getByRole("button", { name: "New conversation" }).click();
  await page.getByRole("button", { name: "Filters", exact: true }).click();
  await page.getByLabel("Tag").fill("travel");
  await (await answer(QUESTION)).getByRole("button", { name: "Ask without the filters" }).click();
  await page.locator("#turns").getByText(REFUNDS).waitFor();
});
