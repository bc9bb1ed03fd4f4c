#!/usr/bin/env python3
"""Times commands on one large workbook, with the text that the index keeps of it and without.

bench/workbooks.py --kb target/release/kb [--rows 100000]
"""

import argparse
import random
import shutil
import statistics
import subprocess
import tempfile
import time
import zipfile
from pathlib import Path

RUNS = 3
OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
SHEET = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'


def link(kind: str, target: str) -> str:
    return (
        '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">'
        f'<Relationship Id="r1" Type="{OFFICE}/{kind}" Target="{target}"/></Relationships>'
    )


def row(*cells: str | float) -> str:
    written = (
        f'<c t="inlineStr"><is><t>{cell}</t></is></c>' if isinstance(cell, str) else f"<c><v>{cell}</v></c>"
        for cell in cells
    )
    return f"<row>{''.join(written)}</row>"


def write_workbook(path: Path, count: int) -> None:
    dice, depots = random.Random(1), ["Leith", "Goole", "Truro"]
    rows = [row("Order", "Customer", "Depot", "Units", "Amount"), row("Z1", "Norvale", "Leith", 40, 912.5)]
    rows += [
        row(f"A{at}", f"Firm {dice.randrange(900)}", dice.choice(depots), dice.randrange(99), dice.randrange(9999) / 4)
        for at in range(count)
    ]
    sheets = '<sheets><sheet name="Orders" sheetId="1" r:id="r1"/></sheets>'
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("_rels/.rels", link("officeDocument", "xl/workbook.xml"))
        archive.writestr("xl/_rels/workbook.xml.rels", link("worksheet", "sheet.xml"))
        archive.writestr("xl/workbook.xml", f'<workbook {SHEET} xmlns:r="{OFFICE}">{sheets}</workbook>')
        archive.writestr("xl/sheet.xml", f"<worksheet {SHEET}><sheetData>{''.join(rows)}</sheetData></worksheet>")


def seconds(command: list[str], folder: Path, *, forget: bool) -> float:
    if forget:
        shutil.rmtree(folder / ".kb/index/extracted", ignore_errors=True)
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kb", type=Path, required=True)
    parser.add_argument("--rows", type=int, default=100_000)
    args = parser.parse_args()
    kb = str(args.kb.resolve())
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_workbook(folder / "orders.xlsx", args.rows)
        print(f"index    {seconds([kb, 'index', '.', '--no-embed'], folder, forget=False):.2f} s")
        for command in (
            ["outline", "orders.xlsx"],
            ["search", "--mode", "keyword", "Norvale"],
            ["verify", "Norvale ordered 40 units."],
        ):
            parsed, kept = (
                statistics.median(seconds([kb, *command], folder, forget=forget) for _ in range(RUNS))
                for forget in (True, False)
            )
            print(f"{command[0]:8} {kept:.2f} s, and {parsed:.2f} s if the workbook is parsed again")


if __name__ == "__main__":
    main()
