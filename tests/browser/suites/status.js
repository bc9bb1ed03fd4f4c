// The badge is green only when all is well, and the first screen gets a new user going.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, renameSync, rmSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { FILES, QUESTION } from "../files.js";
import { PHONE, assertAccessible, listen, pageTest } from "../site.js";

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

pageTest(
  "the badge and a search's note wait for another process's vectors",
  { files: FILES, prepare: embedElsewhere },
  async (site) => {
    const embedded = site.page.locator("#sheet dd").last();
    const note = site.page.locator("#search-state .caution");
    try {
      await site.page.locator("#status[data-kind=busy]", { hasText: "embedding 0%" }).click();
      await embedded.filter({ hasText: /^0%$/ }).waitFor();
      await site.search("refunds");
      await note.filter({ hasText: "kb is making them now" }).waitFor();
    } finally {
      site.embedder.stdin.end();
    }
    await site.page.locator("#status[data-kind=ready]").waitFor();
    await embedded.filter({ hasText: "100%" }).waitFor();
    await note.waitFor({ state: "detached" });
  },
);

pageTest(
  "the tree and a search lead to the reason why a file is skipped",
  { files: { ...FILES, "docs/contract.docx": "Not a document.", "notes.md.bak": "A copy." } },
  async ({ page, search }) => {
    await page.getByRole("treeitem", { name: "docs" }).click();
    await page.getByRole("treeitem", { name: "contract.docx skipped" }).click();
    await page.locator("#sheet").getByText("docs/contract.docx cannot be read as DOCX").waitFor();
    await search("contract refunds");
    await page.getByRole("link", { name: "docs/contract.docx cannot be read" }).waitFor();
    await assertAccessible(page, "skipped");

    await page.getByRole("button", { name: "Filters", exact: true }).click();
    await page.getByLabel("Files like").fill("*.bak");
    await page.locator("#search-state").getByRole("link", { name: "2 skipped: see why" }).click();
    await page.getByRole("row", { name: "notes.md.bak is a backup" }).waitFor();
  },
);

function useEmptyCache(site, hub) {
  const cache = site.path("../cache");
  Object.assign(site.environment, { KB_CACHE_DIR: cache, HF_HOME: cache, HF_HUB_CACHE: cache, HF_ENDPOINT: hub.url });
  site.environment.HF_TOKEN = site.environment.HUGGING_FACE_HUB_TOKEN = "";
}

const MODEL = "Xenova/all-MiniLM-L6-v2";

/** An empty cache, and a hub with a real model, which holds back half of it until `site.finishDownload`. */
async function downloadSlowly(site) {
  site.run("models", "fetch", MODEL);
  const cache = process.env.KB_CACHE_DIR ?? join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "kb");
  const fetched = (name) => readFileSync(join(cache, "models", MODEL.replace("/", "--"), name));
  const files = {
    "config.json": "{}",
    "tokenizer.json": fetched("tokenizer.json"),
    "model.onnx": fetched("model.onnx"),
  };
  const finished = new Promise((resolve) => (site.finishDownload = resolve));
  const hub = await listen(async ({ url, method }, _, response) => {
    const [siblings, file] = [Object.keys(files).map((rfilename) => ({ rfilename })), files[url.split("/").pop()]];
    if (url.startsWith("/api/")) return response.end(JSON.stringify({ sha: "abc", siblings }));
    response.writeHead(200, { "content-length": file.length }).write(file.slice(0, file.length >> 1));
    if (method === "GET" && url.endsWith(".onnx")) await finished;
    response.end(file.slice(file.length >> 1));
  });
  useEmptyCache(site, hub);
  site.write("../config/kb/config.toml", `model = "${MODEL}"`);
  for (const runtime of readdirSync(cache).filter((name) => name.startsWith("onnxruntime"))) {
    site.run("models", "import", join(cache, runtime));
  }
}

/** Notes the badge's figure and the page's each time that either changes. */
function recordFigures() {
  window.figures = [];
  const figure = (selector) => Number(/(\d+)%/.exec(document.querySelector(selector)?.textContent)?.[1]);
  const note = () => window.figures.push([figure("#status"), figure("#sheet dl > :last-child")]);
  new MutationObserver(note).observe(document.body, { subtree: true, childList: true });
}

const notes = (count, name) => Array.from({ length: count }, (_, at) => [`${name}/${at}.md`, `${name} ${at}`]);

pageTest(
  "a first index explains its download, and has one figure, which only rises",
  { files: Object.fromEntries(notes(600, "ferry")), prepare: downloadSlowly },
  async (site) => {
    const { page, write } = site;
    await page.evaluate(recordFigures);
    await page.getByRole("button", { name: "Index this folder" }).click();
    await page.locator("#status", { hasText: "Downloading a model" }).click();
    await page.locator("#download", { hasText: /downloads each model once.*11 of 23 MB/s }).waitFor();
    await assertAccessible(page, "download");
    site.finishDownload();
    await page.locator("#sheet dd", { hasText: /^[1-9]\d+%$/ }).waitFor();
    for (const [path, text] of notes(200, "bus")) write(path, text);
    await page.locator("#status", { hasText: "800 files, up to date" }).waitFor();
    assert.ok(await page.locator("#download").isHidden());

    const figures = await page.evaluate(() =>
      window.figures.map((pair) => pair.map((one) => (isNaN(one) ? null : one))),
    );
    assert.deepEqual(
      figures.filter(([bar, own]) => bar !== null && own !== null && bar !== own),
      [],
    );
    const shown = figures.map(([, own]) => own).filter((one) => one !== null);
    const firstRun = shown.slice(0, shown.indexOf(100) + 1);
    assert.deepEqual(
      firstRun,
      firstRun.toSorted((one, other) => one - other),
    );
    assert.equal(firstRun[0], 0);
  },
);

/** An empty cache, and a hub that breaks off each download. */
async function cutOffDownloads(site) {
  site.run("index", ".", "--no-embed");
  const siblings = ["config.json", "tokenizer.json", "model.onnx"].map((rfilename) => ({ rfilename }));
  const hub = await listen(({ url }, _, response) => {
    if (url.startsWith("/api/")) return response.end(JSON.stringify({ sha: "abc", siblings }));
    site.hasCutOff = true;
    response.writeHead(200, { "content-length": 9_000_000 }).write("x".repeat(5000), () => response.destroy());
  });
  useEmptyCache(site, hub);
}

pageTest("a download that is cut off ends in a warning", { files: FILES, prepare: cutOffDownloads }, async (site) => {
  const { page } = site;
  await page.locator("#status[data-kind=warning]").click();
  assert.ok(site.hasCutOff);
  await page.locator("#sheet .caution").first().waitFor();
  assert.equal(await page.locator("#sheet dd").last().textContent(), "0%");
});
