// The page in Chinese, with Chinese files, an input method and the multilingual models.

import assert from "node:assert/strict";
import { renameSync } from "node:fs";
import { IS_FIREFOX, assertAccessible, pageTest } from "../site.js";

const FILES = {
  "假期.md": "# 年假\n\n正式员工每年享有15天带薪年假。\n",
  "宠物.md": "# 宠物\n\n小狗每天需要散步两次。\n",
  "空白.md": "",
  "旧稿.md.bak": "一份备份。",
  "../外接/行程.md": "渡轮中午出发。",
};

function prepare({ run, path }) {
  run("index", ".", "../外接");
  renameSync(path("../外接"), path("../拔掉"));
}

/** Words in Latin letters, apart from commands and paths. */
function englishIn(element) {
  const copy = element.cloneNode(true);
  for (const literal of copy.querySelectorAll("code, h2")) literal.remove();
  return copy.textContent.replace(/\S*[/.]\w+\S*/g, "").match(/[a-z]{3,}/gi) ?? [];
}

pageTest(
  "the page is Chinese throughout, and answers in Chinese",
  { files: FILES, prepare, locale: "zh-CN" },
  async (site) => {
    const { page, answer, marked, search, open } = site;
    await page.getByRole("treeitem").first().waitFor();
    // Only a multilingual model finds this, which shares no word with the file.
    await page.locator("#query").fill("how often to walk a puppy");
    await page.getByRole("option").first().filter({ hasText: "宠物.md" }).waitFor();

    const turn = await answer("年假有多少天？");
    await turn.locator(".marker").first().click();
    assert.deepEqual(await marked("15天"), [3]);
    await page.reload();
    await page.locator("#turns .caution", { hasText: "不存在或为空" }).waitFor();

    await page.getByRole("button", { name: "核实" }).click();
    await page.locator("#text").fill("正式员工每年享有30天带薪年假。");
    await page.getByRole("button", { name: "开始核实" }).click();
    await page.locator("#claims small", { hasText: /15天.*30天/ }).waitFor();
    await page.locator("#claims .facts").waitFor();

    await search("年假");
    await page.locator("#search-state .caution").waitFor();
    await open("path=空白.md");
    await page.getByText("空白.md 没有文字").waitFor();
    await open("index");
    await page.getByRole("row", { name: "旧稿.md.bak" }).waitFor();
    for (const part of ["#turns", "#claims", "#search-state", "#bar #status", "#sheet .caution", "#sheet table"]) {
      assert.deepEqual(await page.locator(part).evaluate(englishIn), [], await page.locator(part).textContent());
    }
    await assertAccessible(page, "chinese");
  },
);

pageTest(
  "Enter that an input method takes neither asks nor opens a hit",
  { files: { "a.md": "tui 退款" } },
  async (site) => {
    const { page, search } = site;
    const input = !IS_FIREFOX && (await page.context().newCDPSession(page));
    /** Only Chromium lets its driver compose. */
    const composeAndEnter = async (field) => {
      await field.focus();
      if (!input) return field.dispatchEvent("keydown", { key: "Enter", isComposing: true });
      await input.send("Input.imeSetComposition", { text: "kuan", selectionStart: 4, selectionEnd: 4 });
      await input.send("Input.dispatchKeyEvent", { type: "rawKeyDown", key: "Enter", windowsVirtualKeyCode: 13 });
      await input.send("Input.insertText", { text: "款" });
    };
    await search("tui");
    await composeAndEnter(page.locator("#query"));
    assert.equal(await page.evaluate(() => location.hash), "");

    await page.locator("#question").fill("退");
    await composeAndEnter(page.locator("#question"));
    assert.equal(await page.locator("#turns article").count(), 0);
    await page.keyboard.press("Enter");
    await page.locator(".question", { hasText: input ? "退款" : "退" }).waitFor();
  },
);
