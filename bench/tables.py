#!/usr/bin/env python3
"""Times a repeated sum over a CSV file, beside DuckDB's command line reading the same file.

    bench/tables.py --kb target/release/kb --duckdb duckdb

Each size gets a made-up ledger and a keyword index. Every run is a new process, and the two programs take turns.
Memory is the most that kb and the process that runs its query each took, added up.
"""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

QUERIES = {"all": "", "filtered": " WHERE person = 'Priya' AND category = 'Hotel'"}


def ledger(rows: int) -> str:
    chance = random.Random(1)
    people, kinds = ["Priya", "Tom", "Wen", "Ola"], ["Hotel", "Meals", "Flights", "Software"]
    lines = [
        f"{date(2024, 1, 1) + timedelta(chance.randrange(900))},{chance.choice(people)},{chance.choice(kinds)},"
        f"{chance.randrange(500, 190000) / 100:.2f},INV-{row:07}"
        for row in range(rows)
    ]
    return "\n".join(["Date,Person,Category,Amount,Invoice", *lines, ""])


def timed(command: list[str], root: Path) -> tuple[float, float]:
    """The seconds that a query takes, and its value."""
    start = time.perf_counter()
    printed = subprocess.run(command, cwd=root, check=True, capture_output=True, text=True).stdout
    return time.perf_counter() - start, float(printed.split()[1])


def megabytes(command: list[str], root: Path) -> float:
    peaks: dict[str, int] = {}
    with subprocess.Popen(command, cwd=root, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            try:
                tasks = Path(f"/proc/{process.pid}/task").glob("*/children")
                for pid in [str(process.pid), *(child for task in tasks for child in task.read_text().split())]:
                    peaks[pid] = int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])
            except (OSError, IndexError):
                continue
    return round(sum(peaks.values()) / 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kb", default="kb")
    parser.add_argument("--duckdb", default="duckdb")
    parser.add_argument("--rows", type=int, nargs="+", default=[20_000, 200_000])
    parser.add_argument("--runs", type=int, default=11)
    arguments = parser.parse_args()
    kb, duckdb = (os.path.abspath(shutil.which(name) or name) for name in (arguments.kb, arguments.duckdb))
    for rows in arguments.rows:
        with tempfile.TemporaryDirectory() as folder:
            root = Path(folder)
            (root / "ledger.csv").write_text(ledger(rows))
            # kb does not go by the stamp of a file that has only just been written.
            time.sleep(3)
            subprocess.run([kb, "index", ".", "--no-embed"], cwd=root, check=True, capture_output=True)
            first, _ = timed([kb, "sql", "--csv", "SELECT sum(amount) FROM ledger"], root)
            figures = {"rows": rows, "first_s": round(first, 3)}
            for name, condition in QUERIES.items():
                ours = [kb, "sql", "--csv", f"SELECT sum(amount) FROM ledger{condition}"]
                theirs = [duckdb, "-csv", "-c", f"SELECT sum(amount) FROM 'ledger.csv'{condition}"]
                runs = [(timed(ours, root), timed(theirs, root)) for _ in range(arguments.runs)]
                assert all(abs(one[1] - other[1]) < 0.005 for one, other in runs), runs
                figures[f"{name}_s"] = round(statistics.median(one[0] for one, _ in runs), 3)
                figures[f"{name}_duckdb_s"] = round(statistics.median(other[0] for _, other in runs), 3)
                figures[f"{name}_mb"] = megabytes(ours, root)
            print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()
