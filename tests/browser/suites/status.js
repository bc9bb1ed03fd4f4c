// The badge is green only when all is well, and the first screen gets a new user going.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { renameSync, rmSync } from "node:fs";
import { FILES, QUESTION } from "../files.js";
import { PHONE, listen, pageTest } from "../site.js";

pageTest(
  "an unindexed folder is indexed from the first screen",
  { files: FILES, prepare: () => {}, viewport: PHONE },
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

/** Takes the turn to embed, as `kb index` in another terminal does, until its input ends. */
async function embedElsewhere(site) {
  site.run("index", ".", "--no-embed");
  site.embedder = spawn("flock", [site.path(".kb/index/embed.lock"), "cat"]);
  site.embedder.stdin.write("\n");
  await once(site.embedder.stdout, "data");
}

pageTest("the badge waits for another process's vectors", { files: FILES, prepare: embedElsewhere }, async (site) => {
  const embedded = site.page.locator("#sheet dd").last();
  try {
    await site.page.locator("#status[data-kind=busy]", { hasText: "embedding 0%" }).click();
    await embedded.filter({ hasText: /^0%$/ }).waitFor();
  } finally {
    site.embedder.stdin.end();
  }
  await site.page.locator("#status[data-kind=ready]").waitFor();
  await embedded.filter({ hasText: "100%" }).waitFor();
});

/** An empty cache, and a hub that breaks off each download. */
async function cutOffDownloads(site) {
  site.run("index", ".", "--no-embed");
  const siblings = ["config.json", "tokenizer.json", "model.onnx"].map((rfilename) => ({ rfilename }));
  const hub = await listen(({ url }, _, response) => {
    if (url.startsWith("/api/")) return response.end(JSON.stringify({ sha: "abc", siblings }));
    site.hasCutOff = true;
    response.writeHead(200, { "content-length": 9_000_000 }).write("x".repeat(5000), () => response.destroy());
  });
  const cache = site.path("../cache");
  Object.assign(site.environment, { KB_CACHE_DIR: cache, HF_HOME: cache, HF_HUB_CACHE: cache, HF_ENDPOINT: hub.url });
  site.environment.HF_TOKEN = site.environment.HUGGING_FACE_HUB_TOKEN = "";
}

pageTest("a download that is cut off ends in a warning", { files: FILES, prepare: cutOffDownloads }, async (site) => {
  const { page } = site;
  await page.locator("#status[data-kind=warning]").click();
  assert.ok(site.hasCutOff);
  await page.locator("#sheet .caution").first().waitFor();
  assert.equal(await page.locator("#sheet dd").last().textContent(), "0%");
});
