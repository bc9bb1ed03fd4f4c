// Each screen, at both sizes, in both themes and in both languages, passes axe and can be worked with a finger.
// With SCREENSHOTS set to a folder, Chromium leaves a picture of each there.

import assert from "node:assert/strict";
import { join } from "node:path";
import axe from "axe-core";
import { FILES, PLANS } from "../files.js";
import { PHONE, pageTest } from "../site.js";

const files = { ...FILES, "plans.md": `${PLANS}\nSee [the start](docs/start.md).\n`, "empty.md": "" };

async function inspect(page, name) {
  const { violations } = await page.evaluate(() =>
    window.axe.run({ resultTypes: ["violations"], rules: { "target-size": { enabled: true } } }),
  );
  const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  assert.deepEqual(
    serious.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${name}: ${id}: ${html}`)),
    [],
  );
  // In Firefox, Playwright adds an inline style for each picture, which the page's policy forbids.
  const folder = process.env.BROWSER_NAME !== "firefox" && process.env.SCREENSHOTS;
  if (folder) await page.screenshot({ path: join(folder, `${name}.png`) });
}

function shownTheme() {
  return (
    document.documentElement.style.colorScheme ||
    (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light")
  );
}

/** Links within a sentence of a document are exempt, as in WCAG. */
function smallTargets() {
  const targets = [...document.querySelectorAll("a[href]:not(#sheet p a), button, summary, label, [role=treeitem]")];
  const isSmall = (target) => Math.min(target.offsetWidth, target.offsetHeight) < 24;
  return targets.filter((target) => target.checkVisibility() && isSmall(target)).map((target) => target.outerHTML);
}

/** What the page itself says, apart from the files' text, kb's messages and examples of what to type. */
function ownWords() {
  const own = document.querySelectorAll(
    "#bar span:not(#workspace), button:not(#saved *), label, legend, small:not(#assistant *), #search-state, .facts, #claims h3",
  );
  const named = [...document.querySelectorAll("[aria-label]:not(#turns a, #claims a), #query, textarea")];
  return [
    ...[...own].map((element) => element.textContent),
    ...named.flatMap((element) => [element.ariaLabel, element.placeholder]),
  ];
}

const DESKTOP = { width: 1440, height: 860 };

for (const [locale, size, viewport] of [
  ["en-GB", "desktop", DESKTOP],
  ["en-GB", "phone", PHONE],
  ["zh-CN", "desktop", DESKTOP],
  ["zh-CN", "phone", PHONE],
]) {
  pageTest(
    `every screen is accessible: ${locale}, ${size}`,
    { files, locale, viewport },
    async ({ page, search, answer, open }) => {
      await page.evaluate(axe.source);
      let screens = 0;
      const check = async (screen) => {
        screens += 1;
        for (const theme of ["light", "dark"]) {
          assert.equal(await page.evaluate(shownTheme), theme);
          await inspect(page, `${locale}-${size}-${theme}-${screens}-${screen}`);
          // Without the pointer, which would take the focus out of the picture.
          await page.locator("#theme").dispatchEvent("click");
        }
        if (size === "phone") assert.deepEqual(await page.evaluate(smallTargets), []);
      };
      const show = (pane) => size === "phone" && page.locator(`#tabs [data-pane=${pane}]`).click();
      if ((await page.evaluate(shownTheme)) === "dark") await page.locator("#theme").click();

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
