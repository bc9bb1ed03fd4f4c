#!/usr/bin/env python3
"""Times kb and a second program in turn on one folder, as whole processes.

    bench/speed.py --kb target/release/kb --other 'python3 peer.py' DOCS 'a typical query'

The second program must take kb's `index` and `search` commands and flags. Each program works in a
scratch copy of the folder. Figures are medians, except for embedding, which runs once.
"""

import argparse
import os
import shlex
import shutil
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

FILES = "files"


@dataclass
class Cost:
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.3f} s, {self.megabytes:.0f} MB"


def run(command: list[str], folder: Path, *, must_find: bool = False) -> Cost:
    started = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    assert process.stdout
    process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in ((0,) if must_find else (0, 1)):
        raise SystemExit(f"{shlex.join(command)} failed with status {process.returncode}")
    return Cost(seconds, usage.ru_maxrss * 1024 / 1e6)


def forget_index(folder: Path) -> None:
    for entry in folder.iterdir():
        if entry.name != FILES:
            shutil.rmtree(entry)


def measure(task: str, commands: list[tuple[list[str], Path]], runs: int, *, fresh: bool = False) -> None:
    """Alternates between the commands, so that a busy moment of the machine falls on both."""
    costs: list[list[Cost]] = [[] for _ in commands]
    for _ in range(runs):
        for (command, folder), taken in zip(commands, costs):
            if fresh:
                forget_index(folder)
            taken.append(run(command, folder))
    medians = [Cost(statistics.median(c.seconds for c in taken), max(c.megabytes for c in taken)) for taken in costs]
    ratio = [f"{medians[0].seconds / other.seconds:.2f}" for other in medians[1:]]
    print("|", " | ".join([task, *map(str, medians), *ratio]), "|", flush=True)


def absolute(command: str) -> list[str]:
    return [
        str(Path(word).absolute()) if "/" in word and Path(word).exists() else word for word in shlex.split(command)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("query")
    parser.add_argument("--kb", default="kb")
    parser.add_argument("--other", help="the command to compare with")
    parser.add_argument("--no-embed", action="store_true", help="time keywords alone, with queries against ripgrep")
    parser.add_argument("--against", nargs=2, metavar=("WORKSPACE", "QUERY"), help="an index in another language")
    parser.add_argument("--runs", type=int, default=7)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        commands = [absolute(command) for command in (options.kb, options.other) if command]
        programs = [(command, Path(scratch, str(number))) for number, command in enumerate(commands)]
        for _, folder in programs:
            shutil.copytree(options.folder, folder / FILES)

        def each(*arguments: str) -> list[tuple[list[str], Path]]:
            return [([*command, *arguments], folder) for command, folder in programs]

        print("| Task | kb | Other | Ratio |\n|---|---:|---:|---:|")
        if options.no_embed:
            grep = (["rg", "--ignore-case", "--fixed-strings", options.query, FILES], programs[0][1])
            measure("Index keywords", each("index", FILES, "--no-embed"), min(options.runs, 3), fresh=True)
            measure(
                "Keyword search, against rg", [each("search", options.query, "--mode=keyword")[0], grep], options.runs
            )
            measure("Index with nothing changed, against rg", [each("index", "--no-embed")[0], grep], options.runs)
        else:
            measure("Index and embed", each("index", FILES), 1)
            measure("Hybrid search, no reranker", each("search", options.query, "--no-rerank"), options.runs)
            measure("Default search", each("search", options.query), options.runs)
            asking = [each("ask", options.query)[0], *each("search", options.query)[1:]]
            measure("Quoted answer, against the other's search", asking, options.runs)
            for verb in ("search", "ask") if options.against else ():
                workspace, query = options.against
                both = [([*commands[0], verb, query], Path(workspace)), each(verb, options.query)[0]]
                measure(f"`kb {verb}` in the other language, against this one", both, options.runs)


if __name__ == "__main__":
    main()
