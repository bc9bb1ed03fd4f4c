#!/usr/bin/env python3
"""Compares the words that kb reads in documents with those that an independent reader finds.

    bench/words.py --kb target/release/kb FOLDER

The reader is pdftotext for PDF, and pandoc for DOCX, EPUB and HTML. For PPTX and XLSX it is the text in the file's
own XML, which leaves out a sheet's numbers. A file `NAME.expected.html` holds the part of the page `NAME.html` that
counts. A word must be read as often as the reader has it. Files in which the reader finds no word are not scored.
"""

import argparse
import json
import re
import subprocess
import unicodedata
import zipfile
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

FORMATS = ("pdf", "docx", "xlsx", "pptx", "epub", "html")
ENOUGH = 0.98
WORD = re.compile(r"[\u4e00-\u9fff]|[^\W_\u4e00-\u9fff]+")


@dataclass
class Score:
    words: float
    # Of neighbouring words, which shows their order.
    pairs: float


def words(text: str) -> list[str]:
    return WORD.findall(unicodedata.normalize("NFKC", text).lower())


def output(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, check=False).stdout.decode(errors="replace")


def office_text(path: Path, parts: str, paragraph: str) -> str:
    if not zipfile.is_zipfile(path):
        return ""
    with zipfile.ZipFile(path) as archive:
        roots = [ElementTree.fromstring(archive.read(name)) for name in archive.namelist() if re.fullmatch(parts, name)]
    lines = []
    for element in (element for root in roots for element in root.iterfind(f".//{{*}}{paragraph}")):
        for run in element:
            # A phonetic guide, `rPh`, is no part of the text.
            name = run.tag.rpartition("}")[2]
            lines.append({"t": run.text or "", "br": "\n", "rPh": ""}.get(name, run.findtext("{*}t", "")))
        lines.append("\n")
    return "".join(lines)


def reference(path: Path) -> str:
    if path.suffix == ".pdf":
        return output("pdftotext", path, "-")
    if path.suffix == ".pptx":
        return office_text(path, r"ppt/slides/[^/]+\.xml", "p")
    if path.suffix == ".xlsx":
        return office_text(path, r"xl/sharedStrings\.xml", "si")
    expected = path.with_suffix(".expected.html")
    return output("pandoc", "--to", "plain", expected if expected.exists() else path)


def extracted(kb: str, path: Path) -> str:
    child = subprocess.run(
        [kb, "__extract", path.suffix[1:]], input=path.read_bytes(), capture_output=True, check=False
    )
    outcome = json.loads(child.stdout.rsplit(b"\n", 1)[-1] or "{}")
    return "\n\n".join(part or "" for part in outcome.get("Ok", {}).get("parts", []))


def recall(expected: list[str], found: list[str]) -> float:
    return (Counter(expected) & Counter(found)).total() / len(expected) if expected else 1.0


def pairs(sequence: list[str]) -> list[str]:
    return [" ".join(pair) for pair in pairwise(sequence)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kb", default="kb")
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()

    scores: dict[str, list[Score]] = defaultdict(list)
    for path in sorted(arguments.folder.rglob("*")):
        is_document = path.suffix[1:] in FORMATS and not path.name.endswith(".expected.html")
        if not is_document or not (expected := words(reference(path))):
            continue
        found = words(extracted(arguments.kb, path))
        score = Score(recall(expected, found), recall(pairs(expected), pairs(found)))
        scores[path.suffix[1:]].append(score)
        if score.words < ENOUGH:
            missing = " ".join(word[:20] for word, _ in (Counter(expected) - Counter(found)).most_common(8))
            print(f"{path.name}: {score.words:.3f} of {len(expected)} words, without: {missing}")

    print(f"\nformat  files  with {ENOUGH:.0%}  mean of words  mean of pairs")
    for name, group in sorted(scores.items()):
        enough = sum(score.words >= ENOUGH for score in group)
        of_words = sum(score.words for score in group) / len(group)
        of_pairs = sum(score.pairs for score in group) / len(group)
        print(f"{name:6}  {len(group):5}  {enough:8}  {of_words:13.3f}  {of_pairs:13.3f}")


if __name__ == "__main__":
    main()
