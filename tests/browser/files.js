// The documents that several tests use.

import { readFileSync } from "node:fs";
import { crc32 } from "node:zlib";

export const REFUNDS = "Refunds are granted within 14 days of purchase.";
export const QUESTION = "Within how many days are refunds granted?";
/** The refunds are on line 125. */
export const BILLING = `# Billing\n\n${"Invoices are sent monthly.\n\n".repeat(60)}## Refunds\n\n${REFUNDS}\n`;

export const picture = (width, height = width) =>
  `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}"><rect width="100%" height="100%" fill="teal"/></svg>`;

export const numbered = (count, line) => Array.from({ length: count }, (_, at) => line(at + 1)).join("");

export const FILES = {
  "docs/billing.md": BILLING,
  "docs/start.md": "# Start\n\nSee [money](billing.md#refunds).\n\n![logo](../logo.svg)\n",
  "logo.svg": picture(20),
  "src/retry.py": "def retry():\n    return 3\n",
};

export const PLANS = `# Plans

## Prices

| Plan | Seats | Monthly price |
|:--|:-:|--:|
| Starter | 5 | 20 euros |
| Business | 50 | 180 euros |

## Cancelling

To cancel a subscription, follow these steps:

1. Open the settings.
2. Press the red button.

## Command line

The converter reads its input file from argv[1] as the manual [1] says.
`;

/** Its second page is in Chinese. */
export const PDF = readFileSync(new URL("../fixtures/reportlab.pdf", import.meta.url));

/** An archive that stores its files as they are. */
function zip(files) {
  const littleEndian = (...fields) =>
    Buffer.concat(fields.map(([value, size]) => Buffer.from(Uint32Array.of(value).buffer, 0, size)));
  const [entries, directory] = [[], []];
  for (const [name, text] of Object.entries(files)) {
    const [path, data, offset] = [Buffer.from(name), Buffer.from(text), Buffer.concat(entries).length];
    const sizes = littleEndian([crc32(data), 4], [data.length, 4], [data.length, 4], [path.length, 4]);
    const header = Buffer.concat([littleEndian([20, 2]), Buffer.alloc(8), sizes]);
    entries.push(Buffer.from("PK\x03\x04"), header, path, data);
    directory.push(Buffer.from("PK\x01\x02\x14\0"), header, Buffer.alloc(10), littleEndian([offset, 4]), path);
  }
  const [body, listing, count] = [Buffer.concat(entries), Buffer.concat(directory), Object.keys(files).length];
  const end = littleEndian([0, 4], [count, 2], [count, 2], [listing.length, 4], [body.length, 4], [0, 2]);
  return Buffer.concat([body, listing, Buffer.from("PK\x05\x06"), end]);
}

/** An XLSX file of one sheet. An empty cell is null. */
export function workbook(name, rows) {
  const SCHEMAS = "http://schemas.openxmlformats.org";
  const [MAIN, RELATIONS] = [`${SCHEMAS}/spreadsheetml/2006/main`, `${SCHEMAS}/officeDocument/2006/relationships`];
  const relation = (kind, target) =>
    `<Relationships xmlns="${SCHEMAS}/package/2006/relationships"><Relationship Id="r1" Type="${RELATIONS}/${kind}" Target="${target}"/></Relationships>`;
  const part = (path, kind) =>
    `<Override PartName="/xl/${path}" ContentType="application/vnd.openxmlformats-officedocument.spreadsheetml.${kind}+xml"/>`;
  const cell = (value, place) => {
    if (typeof value === "string") return `<c r="${place}" t="inlineStr"><is><t>${value}</t></is></c>`;
    return value === null ? "" : `<c r="${place}"><v>${value}</v></c>`;
  };
  const row = (values, at) =>
    `<row r="${at + 1}">${values.map((value, column) => cell(value, "ABCDEFGH"[column] + (at + 1))).join("")}</row>`;
  return zip({
    "[Content_Types].xml": `<Types xmlns="${SCHEMAS}/package/2006/content-types">${part("workbook.xml", "sheet.main")}${part("sheet1.xml", "worksheet")}</Types>`,
    "_rels/.rels": relation("officeDocument", "xl/workbook.xml"),
    "xl/_rels/workbook.xml.rels": relation("worksheet", "sheet1.xml"),
    "xl/workbook.xml": `<workbook xmlns="${MAIN}" xmlns:r="${RELATIONS}"><sheets><sheet name="${name}" sheetId="1" r:id="r1"/></sheets></workbook>`,
    "xl/sheet1.xml": `<worksheet xmlns="${MAIN}"><sheetData>${rows.map(row).join("")}</sheetData></worksheet>`,
  });
}
