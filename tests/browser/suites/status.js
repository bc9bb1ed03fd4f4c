// The badge is green only when all is well, and the first screen gets a new user going.

import assert from "node:assert/strict";
import { renameSync, rmSync } from "node:fs";
import { FILES, QUESTION } from "../files.js";
import { PHONE, pageTest } from "../site.js";

pageTest(
  "an unindexed folder is indexed from the first screen",
  { files: FILES, isIndexed: false, viewport: PHONE },
  async (site) => {
    const { page, write, path } = site;
    await page.getByRole("button", { name: "Index this folder" }).click();
    await page.getByText(/\d files, up to date/).click();
    await page.getByText("100%").waitFor();

    write(".env", "KEY=1");
    write("docs/empty.md", "");
    await page.getByRole("row", { name: "docs/empty.md holds no text" }).waitFor();
    await page.getByRole("row", { name: ".env" }).waitFor();
    rmSync(path(".env"));
    await page.getByRole("row", { name: ".env" }).waitFor({ state: "detached" });
  },
);

pageTest(
  "a warning shows for as long as its cause lasts",
  { files: FILES },
  async ({ page, write, run, path, answer }) => {
    write("../disk/trip.md", "The ferry leaves at noon.");
    run("index", "../disk");
    renameSync(path("../disk"), path("../away"));
    await page.locator("#status[data-kind=warning]", { hasText: "1 warning" }).click();
    const warning = page.locator("#sheet").getByText("is missing or empty");
    await warning.locator("code").waitFor();
    assert.match(await (await answer(QUESTION)).textContent(), /disk is missing or empty/);

    renameSync(path("../away"), path("../disk"));
    await page.locator("#status[data-kind=ready]").waitFor();
    await warning.waitFor({ state: "detached" });
  },
);
