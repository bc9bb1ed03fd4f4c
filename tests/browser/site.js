// A workspace served by the real kb, with a browser on it and, if asked for, a scripted model behind it.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

const KB = resolve(process.env.KB);

export function launch() {
  const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/** Each reply is `{text}`, `{text, stalls}` or `{call, arguments}`. */
async function scriptedModel(replies) {
  const server = createServer((request, response) => {
    const reply = request.url.endsWith("/chat/completions") && replies.shift();
    if (!reply) return response.writeHead(404).end("{}");
    const call = { index: 0, id: `call_${replies.length}`, function: { name: reply.call, arguments: reply.arguments } };
    const delta = reply.call ? { tool_calls: [call] } : { content: reply.text };
    response.write(
      `data: ${JSON.stringify({ choices: [{ delta, finish_reason: reply.stalls ? null : "stop" }] })}\n\n`,
    );
    if (!reply.stalls) response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server;
}

export async function serve(browser, files, { replies, name = "work", ...pageOptions } = {}) {
  const folder = mkdtempSync(join(tmpdir(), "kb-"));
  const cwd = join(folder, name);
  const write = (path, contents) => {
    mkdirSync(dirname(join(cwd, path)), { recursive: true });
    writeFileSync(join(cwd, path), contents);
  };
  mkdirSync(cwd);
  for (const [path, contents] of Object.entries(files)) write(path, contents);
  const env = { ...process.env, XDG_CONFIG_HOME: folder, KB_LLM: "", KB_BASE_URL: "" };
  if (Object.keys(files).length) execFileSync(KB, ["index", "."], { cwd, env, stdio: "pipe" });

  const model = replies && (await scriptedModel(replies));
  const flags = model ? ["--llm", "scripted/model", "--base-url", `http://127.0.0.1:${model.address().port}`] : [];
  const kb = spawn(KB, ["serve", "--port", "0", ...flags], { cwd, env, stdio: ["ignore", "pipe", "ignore"] });
  const exited = once(kb, "exit");
  const [url] = await once(createInterface(kb.stdout), "line");

  const page = await browser.newPage({ viewport: { width: 1440, height: 860 }, ...pageOptions });
  page.setDefaultTimeout(90_000);
  const [faults, requests] = [[], []];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("request", (request) => requests.push(request.url()));
  await page.goto(url);

  const ask = async (question) => {
    await page.getByLabel("Question").fill(question);
    await page.keyboard.press("Enter");
  };
  const close = async () => {
    await page.close();
    kb.kill();
    await exited;
    model?.close();
    rmSync(folder, { recursive: true });
  };
  return { page, url, kb, write, ask, close, faults, requests };
}
