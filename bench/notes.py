#!/usr/bin/env python3
"""Times a filtered keyword search against ripgrep, on a folder of Markdown that is dressed as notes.

    bench/notes.py --kb target/release/kb [--earlier OLD_KB] DOCS 'a typical query'

In a scratch copy, each file gets seeded front matter, a #tag and three wikilinks. ripgrep only looks for
the query, and filters nothing. With --earlier, it also times the keyword index against that build of kb.
"""

import argparse
import random
import shutil
import subprocess
import tempfile
from datetime import date, timedelta
from pathlib import Path

from speed import FILES, absolute, measure

TAGS = ["work/kb", "work/ops", "home", "reading", "travel"]
FILTER = ["--tag=work", "--since=2025-01-01", "--where=status=open"]


def dress_as_notes(folder: Path) -> None:
    chance = random.Random(0)
    files = sorted(folder.rglob("*.md"))
    for file in files:
        day = date(2024, 1, 1) + timedelta(days=chance.randrange(730))
        status = chance.choice(["open", "done"])
        front = f"---\ndate: {day}\ntags: [{chance.choice(TAGS)}]\nstatus: {status}\n---\n"
        links = ", ".join(f"[[{other.stem}]]" for other in chance.choices(files, k=3))
        end = f"\n\nSee {links}. #{chance.choice(TAGS)}\n\n- [{'x' if status == 'done' else ' '}] Review\n"
        file.write_bytes(front.encode() + file.read_bytes() + end.encode())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("query")
    parser.add_argument("--kb", default="kb")
    parser.add_argument("--earlier", help="a build of kb to compare indexing with")
    parser.add_argument("--runs", type=int, default=15)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        programs = [
            (absolute(command), Path(scratch, str(number)))
            for number, command in enumerate(filter(None, [options.kb, options.earlier]))
        ]
        for _, folder in programs:
            shutil.copytree(options.folder, folder / FILES)
            dress_as_notes(folder / FILES)
        kb, folder = programs[0]

        def search(*arguments: str) -> tuple[list[str], Path]:
            command = [*kb, "search", "--mode=keyword", *arguments]
            # A search that finds nothing would be quick for the wrong reason.
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
            return command, folder

        def grep(text: str) -> tuple[list[str], Path]:
            return ["rg", "--ignore-case", "--fixed-strings", "--", text, FILES], folder

        print("| Task | kb | Other | Ratio |\n|---|---:|---:|---:|")
        indexing = [([*command, "index", FILES, "--no-embed"], place) for command, place in programs]
        measure("Index keywords", indexing, min(options.runs, 5), fresh=True)
        filtered = search(*FILTER, options.query)
        measure("Filtered keyword search, against rg", [filtered, grep(options.query)], options.runs)
        measure("Open tasks, against rg", [search('"- [ ]"'), grep("- [ ]")], options.runs)


if __name__ == "__main__":
    main()
