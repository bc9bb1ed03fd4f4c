#!/usr/bin/env python3
"""Indexes the keywords of a synthetic document in each format, at one size and at ten times that.

    bench/growth.py --kb target/release/kb [FORMAT...]

Each document has sections of a heading, prose and a table. Figures are CPU time, less that of indexing one section.
"""

import argparse
import io
import json
import resource
import subprocess
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

SENTENCES = [f"Ferry {number} leaves the quay at dawn, unless the bar is closed." for number in range(30)]
PROSE = " ".join(SENTENCES)
ROWS = [("Boat", "Berth", "Fee"), *((f"Boat {number}", "North", str(7 * number)) for number in range(10))]


def table(row: str, cell: str) -> str:
    return "".join(row.format("".join(cell.format(value) for value in values)) for values in ROWS)


def html(sections: int) -> bytes:
    section = f"<p>{PROSE}</p><table>{table('<tr>{}</tr>', '<td>{}</td>')}</table>"
    return ("<h1>Harbour</h1>" + "".join(f"<h2>Part {at}</h2>{section}" for at in range(sections))).encode()


def docx(sections: int) -> bytes:
    heading = "<p><pPr><pStyle val='Heading1'/></pPr><r><t>Part {}</t></r></p>"
    section = f"<p><r><t>{PROSE}</t></r></p><tbl>{table('<tr>{}</tr>', '<tc><p><r><t>{}</t></r></p></tc>')}</tbl>"
    body = "".join(heading.format(at) + section for at in range(sections))
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("word/document.xml", f"<document><body>{body}</body></document>")
    return file.getvalue()


def pdf(sections: int) -> bytes:
    text = "BT /F 10 Tf {} {} Td ({}) Tj ET\n".format
    page = "".join(text(50, 720 - 12 * at, line) for at, line in enumerate(SENTENCES))
    for row, values in enumerate(ROWS):
        for column, value in enumerate(values):
            x, y = 50 + 100 * column, 300 - 20 * row
            page += f"{x} {y} 100 20 re S " + text(x + 4, y + 6, value)
    kids = " ".join(f"{3 + 2 * at} 0 R" for at in range(sections))
    font = "/Resources << /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >>"
    objects = ["<< /Type /Catalog /Pages 2 0 R >>", f"<< /Type /Pages /Count {sections} /Kids [{kids}] >>"]
    for at in range(sections):
        content = text(50, 735, f"Part {at}") + page
        objects.append(f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 600 800] {font} /Contents {4 + 2 * at} 0 R >>")
        objects.append(f"<< /Length {len(content)} >>\nstream\n{content}\nendstream")
    file, places = bytearray(b"%PDF-1.4\n"), ""
    for number, body in enumerate(objects, 1):
        places += f"{len(file):010} 00000 n \n"
        file += f"{number} 0 obj\n{body}\nendobj\n".encode()
    size = len(objects) + 1
    trailer = f"trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{len(file)}\n%%EOF\n"
    return bytes(file) + f"xref\n0 {size}\n0000000000 65535 f \n{places}{trailer}".encode()


MAKERS: dict[str, Callable[[int], bytes]] = {"pdf": pdf, "docx": docx, "html": html}


def cpu_seconds(kb: str, suffix: str, sections: int) -> float:
    def spent() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, f"document.{suffix}").write_bytes(MAKERS[suffix](sections))
        before = spent()
        run = subprocess.run([kb, "-C", folder, "index", "--no-embed", "--json"], capture_output=True, check=True)
        if json.loads(run.stdout)["chunks"] < sections:
            raise SystemExit(f"the {suffix} was not read whole: {run.stderr.decode()}")
        return spent() - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kb", default="kb")
    parser.add_argument("--sections", type=int, default=100)
    parser.add_argument("formats", nargs="*", metavar="FORMAT", help=", ".join(MAKERS))
    arguments = parser.parse_args()
    for suffix in arguments.formats or MAKERS:
        sizes = (1, arguments.sections + 1, 10 * arguments.sections + 1)
        least, small, large = (cpu_seconds(arguments.kb, suffix, size) for size in sizes)
        small, large = small - least, large - least
        print(f"{suffix:5} {small:6.2f} s {large:6.2f} s {large / small:5.1f} times")


if __name__ == "__main__":
    main()
