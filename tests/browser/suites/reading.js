// Finding a document, and following its links.

import assert from "node:assert/strict";
import { FILES, PDF, QUESTION, numbered, picture } from "../files.js";
import { eventually, pageTest } from "../site.js";

pageTest("search by keyboard, and narrow it to a folder", { files: FILES }, async ({ page, marked, search }) => {
  await page.getByRole("treeitem").first().waitFor();
  await page.keyboard.press("/");
  await page.keyboard.type("retry");
  await page.getByRole("option").locator("mark", { hasText: "retry" }).first().waitFor();
  await page.getByText(/^\d+ passages?$/).waitFor();
  await page.keyboard.press("Enter");
  assert.deepEqual(await marked("return 3"), [1, 2]);
  assert.equal(await page.locator("#sheet .keyword").first().textContent(), "def");
  assert.equal(await page.evaluate(() => document.activeElement.id), "sheet");

  // A paste and Enter, with no time for a reply between them.
  await page.locator("#query").evaluate((field) => {
    field.value = "refunds";
    field.dispatchEvent(new InputEvent("input"));
    field.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter" }));
  });
  await marked("14 days");

  // The word that is marked is the one that kb took the slip for.
  await search("granted purchsae");
  await page
    .getByRole("option")
    .filter({ has: page.locator("mark", { hasText: "purchase" }) })
    .first()
    .click();
  await page.locator("#sheet mark", { hasText: "purchase" }).waitFor();

  await search("retry");
  await page.getByRole("button", { name: "Filters", exact: true }).click();
  await page.getByLabel("Folder", { exact: true }).fill("dcos");
  await page.getByText("No indexed folder is called dcos.").waitFor();
  await page.getByLabel("Folder", { exact: true }).fill("src/");
  await page.getByText("1 passage", { exact: true }).waitFor();
});

const FILLER = numbered(80, (number) => `Paragraph ${number}.\n\n`);
const LINKED = {
  ...FILES,
  "guide.pdf": PDF,
  "long.md": `# Long\n\n${FILLER}<a name="old-name"></a>\n\nThe anchored paragraph.\n\n## Later\n\n${FILLER}`,
  "links.md": `[picture](logo.svg) [code](src/) [anchor](long.md#old-name) [page](guide.pdf#page=2) [empty](empty.md) [secret](.env)

| Left | Right |
|:--|--:|
| a | 12 |
`,
  "empty.md": "",
  ".env": "KEY=1",
};

pageTest(
  "links lead to images, folders, anchors and pages",
  { files: LINKED, viewport: { width: 1100, height: 700 } },
  async (site) => {
    const { page, open, back, sees } = site;
    const link = (name) => page.getByRole("link", { name, exact: true });
    const mediaType = (locator) =>
      locator.evaluate(async ({ href }) => (await fetch(href)).headers.get("content-type"));
    await open("path=links.md");
    assert.equal(await mediaType(link("picture")), "image/svg+xml");
    assert.match(
      await page.getByRole("cell", { name: "12" }).evaluate((cell) => getComputedStyle(cell).textAlign),
      /right/,
    );

    await link("code").click();
    await link("retry.py").waitFor();
    await back();
    await link("empty").click();
    await page.getByText("empty.md holds no text").waitFor();
    await back();
    await link("secret").click();
    await page.getByText(/\.env (has the name of a file of keys|is hidden)/).waitFor();
    await back();
    await link("page").click();
    const original = link("Open the original at page 2");
    assert.match(await original.getAttribute("href"), /#page=2$/);
    assert.equal(await mediaType(original), "application/pdf");
    await back();
    await link("anchor").click();
    await sees(page.getByText("The anchored paragraph."));

    // At this width, the outline has no room of its own.
    await page.getByRole("button", { name: "Outline" }).click();
    await link("Long").click();
    await sees(page.getByText("Paragraph 1.").first());
    assert.ok(await link("Later").isHidden());
  },
);

pageTest("the tree and images follow the files", { files: FILES }, async ({ page, write }) => {
  const hasImage = (width) =>
    eventually(`the image is ${width} wide`, () =>
      page.evaluate((width) => document.querySelector("#sheet img")?.naturalWidth === width, width),
    );
  await page.getByRole("treeitem", { name: "docs" }).waitFor();
  for (const key of ["f", "ArrowRight", "ArrowDown", "ArrowDown", "Enter"]) await page.keyboard.press(key);
  await hasImage(20);
  write("logo.svg", picture(300));
  await hasImage(300);

  write("docs/start.md", "# Start\n\nEverything is free now.\n");
  write("docs/新.md", "A new note.");
  await page.getByText("Everything is free now.").waitFor();
  await page.getByRole("treeitem", { name: "新.md" }).waitFor();
});

pageTest("a tree of 50,000 files keeps only a screenful of rows", { files: FILES }, async ({ page }) => {
  const files = Array.from({ length: 50_000 }, (_, number) => `notes/${number}.md`);
  await page.route("**/api/files*", (route) => route.fulfill({ json: { files } }));
  await page.reload();
  await page.getByRole("treeitem", { name: "0.md", exact: true }).waitFor();
  for (const key of ["f", "End"]) await page.keyboard.press(key);
  await page.getByRole("treeitem", { name: "49999.md" }).waitFor();
  assert.ok((await page.getByRole("treeitem").count()) < 100);
});

const NAME = "<img src=x onerror=window.ran=1>.md";
const SCRIPTED_NOTE = `# Refunds <script>window.ran = 1</script>

<script>window.ran = 1</script>

<img src="x" onerror="window.ran = 1"> <svg onload="window.ran = 1"></svg> <iframe src="/"></iframe>

[press](javascript:window.ran=1) ![remote](https://kb.example/a.png) <a name="sheet"></a>

Refunds are granted within 14 days <img src=x onerror="window.ran = 1"> of purchase.
`;

// Without the content security policy, so that the sanitiser has to hold alone.
pageTest(
  "a note that holds a script runs nothing",
  { files: { [NAME]: SCRIPTED_NOTE }, bypassCSP: true },
  async (site) => {
    const { page, search, answer } = site;
    const assertHarmless = async () => {
      assert.equal(await page.evaluate(() => window.ran), undefined);
      assert.equal(await page.locator("#panes :is(script, iframe, img, [onerror], [onload], [name=sheet])").count(), 0);
    };
    await page.getByRole("treeitem", { name: NAME }).click();
    await page.getByText("press", { exact: true }).click();
    await assertHarmless();
    await page.getByRole("button", { name: "Source" }).click();
    await search("refunds");
    await answer(`${QUESTION} ${NAME}`);
    await page.locator("#turns a").first().hover();
    await page.getByRole("button", { name: "History" }).click();
    await page.locator("#saved li").waitFor();
    await assertHarmless();
  },
);
