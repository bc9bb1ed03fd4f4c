#!/usr/bin/env python3
"""Compares `kb symbol` with `rg -w` on names sampled from a folder of code: which lines they find, and how fast.

    bench/symbols.py --kb target/release/kb FOLDER go py rs ts

For each extension, names are drawn from the identifiers that are on at least two lines of those files. Agreement
is the lines that both programs find, over those that either finds. A line counts for kb if it is a use, or lies
in the doc comment or signature of a definition. Times are those of whole processes, on all of the folder.
"""

import argparse
import json
import random
import re
import shutil
import statistics
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from speed import FILES, absolute, run

IDENTIFIER = re.compile(r"\b[A-Za-z_]\w{2,}\b", re.ASCII)

Line = tuple[str, int]


def output(command: list[str], folder: Path) -> str:
    done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode not in (0, 1):
        raise SystemExit(f"{command} failed with status {done.returncode}")
    return done.stdout.decode(errors="replace")


def sample(folder: Path, glob: str, count: int, seed: int) -> list[str]:
    lines: Counter[str] = Counter()
    for line in output(["rg", "--no-filename", "--glob", glob, ".", FILES], folder).split("\n"):
        lines.update(set(IDENTIFIER.findall(line)))
    names = sorted(name for name, times in lines.items() if times > 1 and name.strip("_"))
    return random.Random(seed).sample(names, min(count, len(names)))


def lines_of_ripgrep(folder: Path, glob: str, name: str) -> set[Line]:
    found = output(["rg", "-wn", "--only-matching", "--glob", glob, name, FILES], folder)
    return {(path, int(number)) for path, number, _ in (row.rsplit(":", 2) for row in found.splitlines())}


def lines_of_kb(kb: list[str], folder: Path, glob: str, name: str) -> set[Line]:
    symbol = json.loads(output([*kb, "symbol", name, "--glob", glob, "--json"], folder))
    return {
        (hit["path"], number)
        for hit in symbol["definitions"] + symbol["uses"]
        for number, text in enumerate(hit["text"].split("\n"), hit["start_line"])
        if hit["start_line"] == hit["end_line"] or re.search(rf"\b{name}\b", text)
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("extensions", nargs="+")
    parser.add_argument("--kb", default="kb")
    parser.add_argument("--names", type=int, default=50, help="how many to sample for each extension")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    kb = absolute(options.kb)

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        shutil.copytree(options.folder, folder / FILES)
        print("Indexing the keywords:", run([*kb, "index", FILES, "--no-embed"], folder))
        print("\n| Files | Names | Lines | Agreement | Names with no difference |\n|---|---:|---:|---:|---:|")
        all_names = []
        for extension in options.extensions:
            glob = f"*.{extension}"
            names = sample(folder, glob, options.names, options.seed)
            if not names:
                raise SystemExit(f"{options.folder} has no {glob} files")
            pairs = [(lines_of_kb(kb, folder, glob, name), lines_of_ripgrep(folder, glob, name)) for name in names]
            both, either = sum(len(a & b) for a, b in pairs), sum(len(a | b) for a, b in pairs)
            print(f"| `{glob}` | {len(names)} | {either} | {both / either:.3f} | {sum(a == b for a, b in pairs)} |")
            all_names += names

        costs = [
            (run([*kb, "symbol", name], folder).seconds, run(["rg", "-wn", name, FILES], folder).seconds)
            for name in all_names
        ]
        print("\n| Over the names | kb | ripgrep | Ratio |\n|---|---:|---:|---:|")
        for label, statistic in ("Median", statistics.median), ("Mean", statistics.mean):
            ours, theirs = (statistic(seconds) for seconds in zip(*costs))
            print(f"| {label} | {ours * 1000:.0f} ms | {theirs * 1000:.0f} ms | {ours / theirs:.2f} |")


if __name__ == "__main__":
    main()
