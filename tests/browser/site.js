// A workspace served by the real kb, with a browser on it and, if asked for, a scripted model behind it.
// BROWSER_NAME is `chromium` or `firefox`.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { after, test } from "node:test";
import axe from "axe-core";
import { chromium, firefox } from "playwright-core";

const KB = resolve(process.env.KB);
export const IS_FIREFOX = process.env.BROWSER_NAME === "firefox";
export const PHONE = { width: 390, height: 760 };

const onPath = (name) => execFileSync("which", [name], { encoding: "utf8" }).trim();
/** Firefox tells its driver of no download that a page makes itself, so tests look here. */
const DOWNLOADS = mkdtempSync(join(tmpdir(), "kb-downloads-"));
const browser = await (IS_FIREFOX
  ? // This channel drives a stock Firefox, over WebDriver BiDi.
    firefox.launch({
      channel: "moz-firefox",
      executablePath: process.env.FIREFOX ?? onPath("firefox-esr"),
      downloadsPath: DOWNLOADS,
    })
  : chromium.launch({
      executablePath: process.env.CHROMIUM ?? onPath("chromium"),
      downloadsPath: DOWNLOADS,
      args: [
        "--disable-gpu",
        "--disable-quic",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
      ],
    }));
after(() => browser.close().then(() => rmSync(DOWNLOADS, { recursive: true })));

/** A server on loopback. `handle` is given each request's body too. */
export async function listen(handle) {
  const server = createServer(async (request, response) =>
    handle(request, Buffer.concat(await request.toArray()), response),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  return Object.assign(server.unref(), { url: `http://127.0.0.1:${server.address().port}` });
}

/** Each reply is `{text}`, `{text, stalls}`, `{call, arguments}` or `{status, body, headers}`. */
async function scriptedModel(replies, sent) {
  const server = await listen((request, body, response) => {
    const reply = request.url.endsWith("/chat/completions") && replies.shift();
    if (!reply) return response.writeHead(404).end("{}");
    sent.push(JSON.stringify(JSON.parse(body).messages));
    if (reply.status) return response.writeHead(reply.status, reply.headers).end(reply.body);
    const call = { index: 0, id: `call_${replies.length}`, function: { name: reply.call, arguments: reply.arguments } };
    const delta = reply.call ? { tool_calls: [call] } : { content: reply.text };
    response.write(
      `data: ${JSON.stringify({ choices: [{ delta, finish_reason: reply.stalls ? null : "stop" }] })}\n\n`,
    );
    if (!reply.stalls) response.end();
  });
  return ["--llm", "scripted/model", "--base-url", server.url];
}

class Site {
  #folder = mkdtempSync(join(tmpdir(), "kb-"));
  environment = { ...process.env, XDG_CONFIG_HOME: join(this.#folder, "config"), KB_LLM: "", KB_BASE_URL: "" };
  #servers = [];
  flags = [];
  /** The messages of each request to the scripted model. */
  sent = [];

  path = (path) => join(this.#folder, "work", path);

  write = (path, contents) => {
    mkdirSync(dirname(this.path(path)), { recursive: true });
    writeFileSync(this.path(path), contents);
  };

  runIn = (folder, ...words) =>
    execFileSync(KB, words, { cwd: this.path(folder), env: this.environment, encoding: "utf8", stdio: "pipe" });

  run = (...words) => this.runIn(".", ...words);

  /** Returns the address that kb prints. */
  serve = async (folder, ...flags) => {
    const options = { cwd: this.path(folder), env: this.environment, stdio: ["ignore", "pipe", "ignore"] };
    const server = spawn(KB, ["serve", ...flags], options);
    this.#servers.push(server);
    return (await once(createInterface(server.stdout), "line"))[0];
  };

  /** On the port that it had before, if it has run. */
  start = async () => {
    this.url = await this.serve(".", "--port", this.url ? new URL(this.url).port : "0", ...this.flags);
  };

  stop = async () => {
    for (const server of this.#servers.splice(0)) if (server.kill()) await once(server, "exit");
  };

  close = async () => {
    await this.stop();
    rmSync(this.#folder, { recursive: true });
  };

  open = (place) => this.page.evaluate((place) => void (location.hash = place), place);

  // Over BiDi, `goBack` waits for a load that never comes.
  back = () => this.page.evaluate(() => history.back());

  search = async (query) => {
    await this.page.locator("#query").fill(query);
    await this.page.getByRole("option").first().waitFor();
  };

  ask = async (question) => {
    await this.page.locator("#question").fill(question);
    await this.page.keyboard.press("Enter");
  };

  /** The text of the last answer, once it is whole. */
  answer = async (question) => {
    const before = await this.page.locator("#turns article").count();
    await this.ask(question);
    const turn = this.page.locator("#turns article").nth(before);
    await turn.locator("footer").waitFor();
    await this.page.locator("#stop").waitFor({ state: "hidden" });
    return turn;
  };

  /** The Markdown of a conversation in the open history. */
  exported = async (entry) => {
    await entry.getByRole("button", { name: "Export" }).click();
    // A download has another name until it is whole.
    const saved = () => readdirSync(DOWNLOADS).find((name) => !/\.(part|crdownload)$/.test(name));
    const read = () => (saved() ? readFileSync(join(DOWNLOADS, saved()), "utf8") : "");
    await eventually("the export is saved", read);
    const text = read();
    rmSync(join(DOWNLOADS, saved()));
    return text;
  };

  /** Waits until the middle of an element is what one sees there. */
  sees = async (locator) => {
    await eventually(`${locator} is in view`, () =>
      locator.evaluate((element) => {
        const { left, top, height } = element.getClientRects()[0];
        return element.contains(document.elementFromPoint(left + 3, top + height / 2));
      }),
    );
  };

  /** The lines that are marked, once those with this text are, and are in view. */
  marked = async (text) => {
    const marked = this.page.locator("#sheet .cited");
    await this.sees(marked.filter({ hasText: text }).first());
    return [...new Set(await marked.evaluateAll((pieces) => pieces.map((piece) => Number(piece.dataset.line))))];
  };
}

const PATIENCE_MS = Number(process.env.PATIENCE_MS ?? 90_000);

export async function eventually(what, holds) {
  for (const deadline = Date.now() + PATIENCE_MS; !(await holds());) {
    assert.ok(Date.now() < deadline, `it never came true that ${what}`);
    await new Promise((resolve) => setTimeout(resolve, 50));
  }
}

/** The screen passes axe in both themes. With SCREENSHOTS set to a folder, Chromium leaves a picture of each there. */
export async function assertAccessible(page, name) {
  if (!(await page.evaluate(() => Boolean(window.axe)))) await page.evaluate(axe.source);
  const themes = [];
  for (let times = 0; times < 2; times++) {
    const theme = await page.evaluate(() => {
      const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
      return document.documentElement.style.colorScheme || system;
    });
    themes.push(theme);
    const { violations } = await page.evaluate(() =>
      window.axe.run({ resultTypes: ["violations"], rules: { "target-size": { enabled: true } } }),
    );
    // In Firefox, Playwright adds an inline style for each picture, which the page's policy forbids.
    const folder = !IS_FIREFOX && process.env.SCREENSHOTS;
    if (folder) await page.screenshot({ path: join(folder, `${name}-${theme}.png`) });
    const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
    const faults = serious.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${name}, ${theme}: ${id}: ${html}`));
    assert.deepEqual(faults, []);
    // Without the pointer, which would take the focus out of the picture.
    await page.locator("#theme").dispatchEvent("click");
  }
  assert.deepEqual(themes.toSorted(), ["dark", "light"]);
}

/** `prepare` is given the site before kb serves it. Options that are not named here are the browser context's. */
export function pageTest(name, options, body) {
  const { files, replies, flags = [], prepare = (site) => site.run("index", "."), ...contextOptions } = options;
  test(name, async (running) => {
    const site = new Site();
    running.after(site.close);
    for (const [path, contents] of Object.entries(files)) site.write(path, contents);
    await prepare(site);
    site.flags = replies ? await scriptedModel([...replies], site.sent) : flags;
    await site.start();

    const context = await browser.newContext({
      viewport: { width: 1440, height: 860 },
      locale: "en-GB",
      ...contextOptions,
    });
    running.after(() => context.close());
    context.setDefaultTimeout(PATIENCE_MS);
    const faults = [];
    site.page = await context.newPage();
    site.page.on("pageerror", (error) => faults.push(error.message));
    await site.page.goto(site.url);
    await body(site);
    assert.deepEqual(faults, []);
  });
}
