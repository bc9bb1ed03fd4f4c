// Each screen, at both sizes, in both themes and in both languages, passes axe and can be worked with a finger.

import assert from "node:assert/strict";
import { FILES, PLANS, QUESTION, REFUNDS } from "../files.js";
import { PHONE, assertAccessible, pageTest } from "../site.js";

const files = { ...FILES, "plans.md": `${PLANS}\nSee [the start](docs/start.md).\n`, "empty.md": "" };

/** Links within a sentence of a document are exempt, as in WCAG. */
function smallTargets() {
  const targets = [...document.querySelectorAll("a[href]:not(#sheet p a), button, summary, label, [role=treeitem]")];
  const isSmall = (target) => Math.min(target.offsetWidth, target.offsetHeight) < 24;
  return targets.filter((target) => target.checkVisibility() && isSmall(target)).map((target) => target.outerHTML);
}

/** What the page itself says, apart from the files' text, the folder's name, kb's messages and examples of what to type. */
function ownWords() {
  const own = document.querySelectorAll(
    "#bar span:not(#workspace), button:not(#saved *), label, legend, small:not(#assistant *), #search-state, .facts, #claims h3",
  );
  const named = [...document.querySelectorAll("[aria-label]:not(#turns a, #claims a), #query, textarea")];
  const folder = document.querySelector("#workspace").textContent;
  return [
    ...[...own].map((element) => element.textContent.replace(new RegExp(`^\\s*${folder} `), "")),
    ...named.flatMap((element) => [element.ariaLabel, element.placeholder]),
  ];
}

const DESKTOP = { width: 1440, height: 860 };

for (const [locale, size, viewport] of [
  ["en-GB", "desktop", DESKTOP],
  ["zh-CN", "phone", PHONE],
]) {
  pageTest(
    `every screen is accessible: ${locale}, ${size}`,
    { files, locale, viewport },
    async ({ page, search, answer, open }) => {
      const check = async (screen) => {
        await assertAccessible(page, `${locale}-${size}-${screen}`);
        if (size === "phone") assert.deepEqual(await page.evaluate(smallTargets), []);
      };
      const show = (pane) => size === "phone" && page.locator(`#tabs [data-pane=${pane}]`).click();

      await page.getByRole("treeitem").first().waitFor();
      await check("files");
      await search("monthly price");
      await page.locator("#show-filters").click();
      await check("hits");
      await page.getByRole("option", { name: "plans.md" }).first().click();
      await page.locator("#sheet mark").first().waitFor();
      await show("assistant");
      await answer("What is the monthly price of the Business plan?");
      await answer("When does the football season start in Peru?");
      await check("answers");

      await page.locator("[aria-controls=verifying]").click();
      await page.locator("#text").fill("Invoices are sent monthly. Refunds are granted within 90 days of purchase.");
      await page.locator("#verifier .primary").click();
      await page.locator("#claims .facts").waitFor();
      await check("claims");
      await page.locator("[aria-controls=saved]").click();
      await page.locator("#saved li").waitFor();
      await check("history");
      await show("reader");
      if (size === "phone") await page.locator("#show-outline").click();
      await check("document");
      await open("path=src/retry.py&lines=2");
      await page.locator("#sheet .function").click();
      await page.locator("#occurrences a").waitFor();
      await check("code");

      const english = (await page.evaluate(ownWords)).filter((words) =>
        /[a-z]{3}/i.test(words?.replaceAll(/--llm|Markdown/g, "") ?? ""),
      );
      assert.equal(english.length === 0, locale === "zh-CN", english.join("\n"));
      await page.locator("#status").click();
      await page.locator("#sheet table").waitFor();
      await check("index");
    },
  );
}

const DEEP = `${"a_folder_with_a_long_name/".repeat(4)}the_rules_for_refunds_in_every_country_of_the_world.md`;

/** What sticks out of the window's side, or has lost the end of its text. */
function cutOff() {
  const isCut = (element) =>
    element.getBoundingClientRect().right > innerWidth + 1 ||
    (element.clientWidth > 0 && element.scrollWidth > element.clientWidth + 1);
  const all = [...document.querySelectorAll("#path, #path *, #heading button, .place, .source-link, .index *")];
  return all
    .filter((one) => one.checkVisibility({ visibilityProperty: true }) && isCut(one))
    .map((one) => one.outerHTML);
}

pageTest(
  "long paths fit a phone, and claims are within reach at 200% zoom",
  { files: { [DEEP]: `# Refunds\n\n${REFUNDS}\n`, [`${DEEP}.txt`]: "" }, viewport: PHONE },
  async ({ page, search, answer, marked, sees, open }) => {
    await search("refunds");
    assert.deepEqual(await page.evaluate(cutOff), []);
    await page.getByRole("button", { name: "Assistant" }).click();
    const source = (await answer(QUESTION)).locator(".source-link");
    assert.deepEqual(await page.evaluate(cutOff), []);
    await source.click();
    await marked(REFUNDS);
    assert.deepEqual(await page.evaluate(cutOff), []);
    await assertAccessible(page, "long-path");
    await open("index");
    await page.locator("#sheet table").waitFor();
    assert.deepEqual(await page.evaluate(cutOff), []);

    // What is left of a laptop's window at that zoom.
    await page.setViewportSize({ width: 683, height: 320 });
    await page.keyboard.press("v");
    await page.locator("#text").fill(`${"\n".repeat(9)}${REFUNDS} Refunds are granted within 90 days of purchase.`);
    await page.getByRole("button", { name: "Check" }).click();
    await page.locator("#claims .facts").waitFor();
    await page.mouse.move(5, 200);
    await page.mouse.wheel(0, 5000);
    await sees(page.locator("#claims .facts"));
    await sees(page.locator("#claims article h3").last());
    await assertAccessible(page, "zoom");
  },
);
