// The panel against a real Ollama server: `.ci/ollama node --test tests/browser/ollama.test.js`.
// The model is tiny, so this proves the way from the page to the model and back, not the prose.

import assert from "node:assert/strict";
import { Readable } from "node:stream";
import { FILES, QUESTION } from "./files.js";
import { listen, pageTest } from "./site.js";

const FOLLOW_UP = "And when are invoices sent?";
const { origin, pathname } = new URL(process.env.OLLAMA_URL);

/** The messages of each request for a reply, which this relay notes as it passes them on. */
const sent = [];
const relay = await listen(async ({ url, method }, body, response) => {
  if (url.endsWith("/chat/completions")) sent.push(JSON.parse(body).messages);
  const reply = await fetch(origin + url, { method, body: body.length ? body : undefined });
  response.writeHead(reply.status, { "content-type": reply.headers.get("content-type") ?? "" });
  Readable.fromWeb(reply.body).pipe(response);
});

const flags = [
  "--llm",
  "ollama/smollm2-tools",
  "--base-url",
  relay.url + pathname,
  "--temperature",
  "0",
  "--max-tokens",
  "120",
];

pageTest(
  "a question and its follow-up are answered by Ollama, across a reload",
  { files: FILES, flags },
  async (site) => {
    const { page, answer, marked } = site;
    const assertAnswered = async (turn) => {
      const text = await turn.textContent();
      assert.match(text, /[1-9][\d,]* tokens in, [1-9]\d* out/);
      assert.equal(await turn.locator(".callout.error").count(), 0, text);
      console.log(text);
    };
    await page.getByLabel("Let it search and read").uncheck();
    const first = await answer(QUESTION);
    await assertAnswered(first);
    await first.locator(".source-link").first().click();
    await marked("14 days");

    await page.reload();
    await page.locator("#turns footer").waitFor();
    await page.getByLabel("Let it search and read").check();
    const asked = sent.length;
    await assertAnswered(await answer(FOLLOW_UP));
    const [, question, reply, followUp] = sent[asked];
    assert.deepEqual([question.content, reply.role, followUp.content], [QUESTION, "assistant", FOLLOW_UP]);
    assert.match(reply.content, /14 days/);
  },
);
