#!/usr/bin/env python3
"""Times what large files, large indexes and many namesakes cost. All of the text is synthetic.

    bench/large.py --kb target/release/kb append                     a query after a line is added to 15 MB
    bench/large.py --kb target/release/kb namesakes                  5,000 files named index.md, against unique names
    bench/large.py --kb target/release/kb warm FOLDER OLD_KB OLD_FOLDER

The last compares two builds' warm queries, each on its own copy of the workspace that `scale` left in a folder.
"""

import argparse
import random
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

from speed import absolute, measure, run
from team import Machine

WORDS = ["connection", "request", "timeout", "user", "cache", "worker", "queue", "retry", "payment", "order", "disk"]
FILE_BYTES = 15_000_000
NAMESAKES = 5000
RUNS = 9


def log_line(chance: random.Random, number: int) -> str:
    time = f"2026-03-{1 + number // 86400:02}T{number // 3600 % 24:02}:{number // 60 % 60:02}:{number % 60:02}Z"
    words = " ".join(chance.choices(WORDS, k=5))
    return f"{time} {chance.choice(['INFO', 'WARN'])} {words} id={chance.getrandbits(32):08x} took={number % 997}ms\n"


def csv_row(chance: random.Random, number: int) -> str:
    if number == 0:
        return "Order,Date,Customer,Item,Quantity,Amount\n"
    day, item = f"2026-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}", chance.choice(WORDS)
    return f"{number},{day},Customer {chance.randrange(5000)},{item},{chance.randint(1, 20)},{chance.random():.2f}\n"


def append(kb: list[str], file: Path, line: Callable[[random.Random, int], str]) -> None:
    chance, count = random.Random(0), 0
    file.parent.mkdir()
    with file.open("w") as text:
        while text.tell() < FILE_BYTES:
            text.write(line(chance, count))
            count += 1
    indexing, queries = run([*kb, "index", ".", "--no-embed"], file.parent).seconds, []
    for number in range(count, count + RUNS):
        with file.open("a") as text:
            text.write(line(chance, number).replace("\n", f" mark{number}\n"))
        queries.append(run([*kb, "search", "--mode=keyword", f"mark{number}"], file.parent, must_find=True).seconds)
    query = statistics.median(queries)
    print(f"| A query after {file.name} grows | {query:.3f} s | {indexing:.3f} s | {query / indexing:.2f} |")


def namesakes(kb: list[str], scratch: Path) -> None:
    names = {scratch / "same": "index.md", scratch / "unique": "page{}.md"}
    for folder, name in names.items():
        for number in range(NAMESAKES):
            page, after = folder / str(number) / name.format(number), (number + 1) % NAMESAKES
            page.parent.mkdir(parents=True)
            page.write_text(f"# Page {number}\n\nSee [the next](../{after}/{name.format(after)}).\n")
        run([*kb, "index", ".", "--no-embed"], folder)
    measure("outline", [([*kb, "outline"], folder) for folder in names], RUNS)
    measure("related", [([*kb, "related", f"7/{name.format(7)}"], folder) for folder, name in names.items()], RUNS)


def warm(builds: list[tuple[Path, Path]], scratch: Path) -> None:
    machines = [Machine(kb, scratch / str(number), folder) for number, (kb, folder) in enumerate(builds)]
    rounds = [[machine.warm_query_milliseconds() for machine in machines] for _ in range(2)]
    new, old = (statistics.mean(times) for times in zip(*rounds))
    print(f"| A warm query | {new:.0f} ms | {old:.0f} ms | {new / old:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kb", type=Path, required=True)
    parser.add_argument("task", choices=["append", "namesakes", "warm"])
    parser.add_argument("paths", type=Path, nargs="*")
    options = parser.parse_args()
    kb = absolute(str(options.kb))
    print("| Task | kb | Other | Ratio |\n|---|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as scratch:
        if options.task == "append":
            append(kb, Path(scratch, "log", "app.log"), log_line)
            append(kb, Path(scratch, "csv", "orders.csv"), csv_row)
        elif options.task == "namesakes":
            namesakes(kb, Path(scratch))
        else:
            folder, old_kb, old_folder = (path.resolve() for path in options.paths)
            warm([(options.kb.resolve(), folder), (old_kb, old_folder)], Path(scratch))


if __name__ == "__main__":
    main()
