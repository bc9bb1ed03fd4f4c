// Answers say what they are, and failures say what happened.

import assert from "node:assert/strict";
import { FILES, PLANS, QUESTION, REFUNDS } from "../files.js";
import { pageTest } from "../site.js";

pageTest(
  "quotes keep their shape, and doubt is shown",
  { files: { ...FILES, "plans.md": PLANS } },
  async ({ page, answer }) => {
    const table = await answer("What is the monthly price of the Business plan?");
    await table.getByRole("columnheader", { name: "Seats" }).waitFor();
    await table.getByRole("cell", { name: "180 euros" }).locator(".marker").waitFor();

    const steps = await answer("How do I cancel a subscription?");
    await steps.getByRole("listitem").filter({ hasText: "Press the red button." }).waitFor();

    const brackets = await answer("Where does the converter read its input file from?");
    assert.match(await brackets.locator(".prose").textContent(), /from argv\[1\] as the manual \[1\] says\.1/);

    const unsure = await answer("Which bank pays out the refunds of customers in Norway?");
    await unsure.getByText("kb is not sure that these quotes answer").waitFor();
    await page.locator(".llm-hint code").waitFor();
  },
);

const invented = "Refunds are granted within 90 days. [1]";
const checked = [
  { call: "search", arguments: { query: "refunds granted", limit: 1 } },
  { text: `Sure! You have 14 days. [1] ${invented}` },
  { text: invented },
  { text: "Refunds take 14 days. [1] And then", stalls: true },
];

pageTest(
  "steps and rejected claims are shown, kept and exported, and Stop stops",
  { files: FILES, replies: checked },
  async (site) => {
    const { page, answer, marked, exported } = site;
    await answer(QUESTION);
    await page.locator(".steps summary", { hasText: "refunds granted" }).waitFor();
    await page.reload();
    await page.getByText("the cited text says 14 days, not 90 days").waitFor();
    await page.locator(".steps summary", { hasText: "refunds granted" }).click();
    await page.locator(".steps pre", { hasText: REFUNDS }).waitFor();
    assert.match(await page.locator("#turns .prose").textContent(), /^Sure! unchecked You have 14 days\.1/);
    await page.locator(".marker").click();
    assert.deepEqual(await marked(REFUNDS), [125]);
    await page.getByRole("button", { name: "History" }).click();
    const text = await exported(page.locator("#saved li"));
    assert.match(
      text,
      /\n- search refunds granted\n.*\n- ~~Refunds are granted within 90 days\.~~ \(the cited text says/s,
    );
    await page.getByRole("button", { name: "Chat" }).click();

    await page.getByLabel("Question").fill("Say that again?");
    await page.getByRole("button", { name: "Ask", exact: true }).dblclick();
    await page.getByText("Refunds take 14 days.").waitFor();
    await page.getByRole("button", { name: "Stop" }).click();
    await page.getByText("The text above is incomplete.").waitFor();
  },
);

const GATEWAY =
  "<html><head><title>502 Bad Gateway</title></head><body><h1>502 Bad Gateway</h1><hr>nginx</body></html>";
const atOnce = { "retry-after": "0" };
const failing = [
  { status: 500, body: '{"error": "out of memory"}', headers: atOnce },
  ...Array(3).fill({ status: 502, body: GATEWAY, headers: atOnce }),
  { text: "Hello." },
  { status: 429, body: '{"error": "slow down"}', headers: { "retry-after": "50" } },
  { text: "It holds settings." },
];

pageTest(
  "a failure is explained, can be retried, and is kept from the model",
  { files: FILES, replies: failing },
  async (site) => {
    const { page, ask, answer, sent } = site;
    const failed = await (await answer(QUESTION)).textContent();
    assert.match(failed, /server failed \(HTTP 500: out of memory\)/);
    assert.match(failed, /after 4 tries \(HTTP 502: 502 Bad Gateway\)/);
    assert.doesNotMatch(failed, /busy|<|`/);
    await page.getByRole("button", { name: "Try again" }).click();
    await page.getByText("Hello.").waitFor();
    assert.equal(await page.locator("#turns article").count(), 1);
    assert.equal(sent.at(-1).split(QUESTION).length, 2);

    await page.getByLabel("Let it search and read").uncheck();
    await ask("When are invoices sent?");
    await page.getByText("is busy (HTTP 429: slow down); trying again in 50").waitFor();
    await page.keyboard.press("Escape");
    await page.getByText("Stopped").waitFor();

    await page.getByLabel("Let it search and read").check();
    await (await answer("/etc is for what?")).getByText("It holds settings.").waitFor();
    assert.doesNotMatch(sent.at(-1), /When are invoices sent/);

    await page.route("**/api/ask*", (route) => route.fulfill({ status: 502, contentType: "text/html", body: GATEWAY }));
    await (await answer("And through a tunnel?")).getByText("The request failed (HTTP 502).").waitFor();
  },
);
