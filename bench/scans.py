#!/usr/bin/env python3
"""Measures OCR on real pages that are made to look scanned, beside Tesseract.

    apt-get install poppler-utils tesseract-ocr tesseract-ocr-chi-sim r-doc-pdf debian-reference-en \\
        debian-reference-zh-cn debmake-doc
    pip install numpy pillow
    bench/scans.py --kb target/release/kb [--long]

Twenty pages, spread evenly over two English and two Chinese manuals, are drawn at 200 dpi, turned by up to 1.5
degrees, blurred, given noise and saved as JPEG. The right text is the original page's, in the order in which it is
drawn. Accuracy is one minus the edit distance over that text's length, so a line in the wrong order counts against
it. White space, the kind of quotation mark or dash, and Markdown's marks are left out on both sides. "Words" is the
share of words in Latin letters that come out whole, as a search needs them.

kb's time is that of a whole `kb index`, which also embeds the text. Tesseract gets one process for each core, which
is its quickest way. Memory is the most that a program and its children hold at once. This needs Linux.
"""

import argparse
import io
import json
import os
import re
import resource
import subprocess
import tempfile
import time
import unicodedata
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

DPI = 200
PAGES_PER_MANUAL = 5
# Each with its name in Tesseract.
MANUALS = {
    ("English", "eng"): ["R/doc/manual/R-intro.pdf", "debian-reference/debian-reference.en.pdf"],
    ("Chinese", "chi_sim+eng"): [
        "debian-reference/debian-reference.zh-cn.pdf",
        "doc/debmake-doc/debmake-doc.zh-cn.pdf",
    ],
}
FOLDED = str.maketrans("‘’“”–—−", "''\"\"---", "#|*`\\•")


@dataclass
class Page:
    scan: Image.Image
    text: str


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float = 0

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s | {self.cpu_seconds:.1f} s"


def output(*command: str | Path, folder: Path | None = None) -> bytes:
    environment = {**os.environ, "OMP_THREAD_LIMIT": "1"}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True).stdout


def scanned(page: Image.Image, seed: int) -> Image.Image:
    random = np.random.default_rng(seed)
    page = page.rotate(random.uniform(-1.5, 1.5), Image.Resampling.BICUBIC, fillcolor=255)
    greys = np.asarray(page.filter(ImageFilter.GaussianBlur(0.5))) * 0.88 + 15
    return Image.fromarray((greys + random.normal(0, 8, greys.shape)).clip(0, 255).astype(np.uint8))


def drawn(manual: Path, number: int) -> Image.Image:
    only = ["-f", str(number), "-l", str(number)]
    return Image.open(io.BytesIO(output("pdftoppm", "-gray", "-r", str(DPI), *only, manual)))


def pages_of(manual: Path) -> list[Page]:
    """From the middle four fifths, which leaves out the contents and the index."""
    texts = output("pdftotext", "-raw", manual, "-").decode().split("\f")
    numbers = [round(len(texts) * share) for share in np.linspace(0.1, 0.9, PAGES_PER_MANUAL)]
    return [Page(scanned(drawn(manual, number), number), texts[number - 1]) for number in numbers]


def plain(text: str) -> str:
    text = re.sub(r"(?m)^[ |:-]+$|^\s*- |<br>", " ", text)
    return unicodedata.normalize("NFKC", text).translate(FOLDED)


def edit_distance(found: str, right: str) -> int:
    letters, places = np.array([ord(letter) for letter in right]), np.arange(len(right) + 1)
    row = places
    for letter in found:
        row = np.concatenate([row[:1] + 1, np.minimum(row[1:] + 1, row[:-1] + (letters != ord(letter)))])
        row = np.minimum.accumulate(row - places) + places
    return int(row[-1])


def accuracy(texts: list[str], pages: list[Page]) -> str:
    pairs = [(plain(text), plain(page.text)) for text, page in zip(texts, pages)]
    letters = [("".join(found.split()), "".join(right.split())) for found, right in pairs]
    wrong = sum(edit_distance(found, right) for found, right in letters) / sum(len(right) for _, right in letters)
    missed = sum((Counter(right) - Counter(found)).total() for found, right in letters)
    words = [[Counter(re.findall("[A-Za-z]{2,}", text)) for text in pair] for pair in pairs]
    whole = sum((found & right).total() for found, right in words) / sum(right.total() for _, right in words)
    return f"{1 - wrong:.2%} | {1 - missed / sum(len(right) for _, right in letters):.2%} | {whole:.2%}"


def megabytes_held(process: int, parents_command: bytes = b"") -> float:
    """Pages that processes share are counted once."""
    try:
        # Until a new child runs a command of its own, it reports its parent's memory.
        if (command := Path(f"/proc/{process}/cmdline").read_bytes()) == parents_command:
            return 0
        held = re.findall(r"(?m)^Pss:\s+(\d+)", Path(f"/proc/{process}/smaps_rollup").read_text())
        children = " ".join(file.read_text() for file in Path(f"/proc/{process}/task").glob("*/children"))
    except OSError:
        return 0
    return sum(map(int, held)) * 1024 / 1e6 + sum(megabytes_held(int(child), command) for child in children.split())


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def index(kb: str, folder: Path, pages: int) -> Cost:
    started, cpu, megabytes = time.perf_counter(), cpu_of_children(), 0.0
    process = subprocess.Popen([kb, "index", "--json"], cwd=folder, stdout=subprocess.PIPE)
    while process.poll() is None:
        megabytes = max(megabytes, megabytes_held(process.pid))
        time.sleep(0.1)
    cost = Cost(time.perf_counter() - started, cpu_of_children() - cpu, megabytes)
    if (report := json.loads(process.communicate()[0]))["recognised"] != pages:
        raise SystemExit(f"kb read {report['recognised']} of {pages} pages")
    return cost


def compare(kb: str, language: str, tesseracts: str, pages: list[Page], folder: Path) -> None:
    """Each page is a PDF of its own, since kb drops the headers that pages repeat."""
    (folder / language).mkdir()
    for number, page in enumerate(pages):
        page.scan.save(folder / language / f"{number}.pdf", resolution=DPI, quality=70)
        page.scan.save(folder / f"{number}.jpg", quality=70, dpi=(DPI, DPI))
    cost = index(kb, folder / language, len(pages))
    read = (output(kb, "read", f"{number}.pdf", "--json", folder=folder / language) for number in range(len(pages)))
    texts = [json.loads(reply)["text"] for reply in read]
    print(f"| {language} | kb | {accuracy(texts, pages)} | {cost} | {cost.megabytes:.0f} MB |", flush=True)

    def tesseract(number: int) -> str:
        return output("tesseract", folder / f"{number}.jpg", "-", "-l", tesseracts).decode()

    started, cpu = time.perf_counter(), cpu_of_children()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        texts = list(pool.map(tesseract, range(len(pages))))
    cost = Cost(time.perf_counter() - started, cpu_of_children() - cpu)
    print(f"| {language} | Tesseract | {accuracy(texts, pages)} | {cost} | |", flush=True)


def long_scan(kb: str, manual: Path, count: int, folder: Path) -> None:
    """In black and white, as an office scanner saves it. Each page has noise of its own, or it would be read once."""
    originals = [drawn(manual, number) for number in range(11, 21)]
    scans = (scanned(originals[seed % len(originals)], seed) for seed in range(count))
    file = folder / str(count) / "scan.pdf"
    file.parent.mkdir()
    first, *others = (scan.point(lambda grey: 255 * (grey > 150), "1") for scan in scans)
    first.save(file, save_all=True, append_images=others, resolution=DPI)
    del others
    cost = index(kb, file.parent, count)
    print(f"| {count} | {file.stat().st_size / 1e6:.0f} MB | {cost} | {cost.megabytes:.0f} MB |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kb", default="kb")
    parser.add_argument("--share", type=Path, default=Path("/usr/share"), help="where the manuals are installed")
    parser.add_argument("--long", type=int, nargs="*", metavar="PAGES", help="measure long scans instead: 50 and 500")
    options = parser.parse_args()
    kb = str(Path(options.kb).absolute()) if "/" in options.kb else options.kb

    with tempfile.TemporaryDirectory() as scratch:
        if options.long is not None:
            print("| Pages | File | Time | CPU time | Memory |\n|---:|---:|---:|---:|---:|")
            for count in options.long or [50, 500]:
                long_scan(kb, options.share / MANUALS["English", "eng"][0], count, Path(scratch))
            return
        print("| Pages | Reader | Characters | In any order | Words | Time | CPU time | Memory |")
        print("|---|---|---:|---:|---:|---:|---:|---:|")
        for (language, tesseracts), manuals in MANUALS.items():
            pages = [page for manual in manuals for page in pages_of(options.share / manual)]
            compare(kb, language, tesseracts, pages, Path(scratch))


if __name__ == "__main__":
    main()
