#!/usr/bin/env python3
"""Times `kb verify` on one claim at a time, in a process whose models are loaded.

    bench/verify.py --kb target/release/kb docs

The claims are made from a folder of Markdown. Half are its own sentences, which need no model.
The others join two sentences of a file, the second with its words shuffled, so that the model fails them and
reads them again. Each is checked against the 40 lines around it, and then with kb
searching for the evidence.
"""

import argparse
import json
import random
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

LINES_AROUND = 20
WARM_UP = 6
SENTENCE = re.compile(r"(?:^|(?<=\. ))[A-Z][^.|`\[]{40,140}\.(?= |$)")


def claims(root: Path, count: int) -> list[dict[str, object]]:
    chance = random.Random(1)
    found = []
    for file in sorted(root.glob("files/**/*.md")):
        lines = file.read_text().splitlines()
        own = [(number, text) for number, line in enumerate(lines, 1) for text in SENTENCE.findall(line)]
        for number, text in own:
            words = chance.choice(own)[1].rstrip(".").lower().split()
            chance.shuffle(words)
            source = f"{file.relative_to(root)}:{max(1, number - LINES_AROUND)}-{number + LINES_AROUND}"
            joined = f"{text[:-1]}, and {' '.join(words)}."
            found += [{"text": text, "sources": [source]}, {"text": joined, "sources": [source]}]
    chance.shuffle(found)
    return found[:count]


def milliseconds(kb: str, root: Path, lines: list[dict[str, object]]) -> list[float]:
    times = []
    with subprocess.Popen(
        [kb, "verify", "--batch"], cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        assert process.stdin and process.stdout
        for line in lines:
            started = time.perf_counter()
            print(json.dumps(line), file=process.stdin, flush=True)
            reply = json.loads(process.stdout.readline())
            times.append((time.perf_counter() - started) * 1000)
            if "error" in reply:
                raise SystemExit(reply["error"])
    return times[WARM_UP:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--kb", default="kb", help="the program to time")
    parser.add_argument("--claims", type=int, default=100, help="how many to time")
    arguments = parser.parse_args()
    kb = str(Path(shutil.which(arguments.kb) or arguments.kb).absolute())
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        shutil.copytree(arguments.folder, root / "files")
        subprocess.run([kb, "index", "files"], cwd=root, check=True, capture_output=True)
        named = claims(root, arguments.claims + WARM_UP)
        if len(named) < WARM_UP + 2:
            raise SystemExit(f"{arguments.folder} has too few sentences of English Markdown")
        for label, lines in [("sources named", named), ("searching", [{"text": one["text"]} for one in named])]:
            times = milliseconds(kb, root, lines)
            median, high = statistics.median(times), statistics.quantiles(times, n=20)[-1]
            mean = statistics.mean(times)
            print(f"{label}: {len(times)} claims, median {median:.0f} ms, mean {mean:.0f} ms, 95% in {high:.0f} ms")


if __name__ == "__main__":
    main()
