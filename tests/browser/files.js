// The documents that several tests use.

import { readFileSync } from "node:fs";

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
