#!/usr/bin/env python3
"""Indexes the keywords of a synthetic document in each format, at one size and at ten times that.

    bench/growth.py --kb target/release/kb [FORMAT...]

Each document has sections of a heading, prose and a table, or the same as rows or keys. Figures are the least CPU
time of three runs, less that of indexing one section.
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
SCHEMAS = "http://schemas.openxmlformats.org"
RELATIONSHIPS = f"{SCHEMAS}/officeDocument/2006/relationships"


def table(row: str, cell: str) -> str:
    return "".join(row.format("".join(cell.format(value) for value in values)) for values in ROWS)


def zipped(files: dict[str, str]) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return file.getvalue()


def repeated(section: str) -> Callable[[int], bytes]:
    """Makes documents of one section over and over, with its number in place of each `@`."""
    return lambda sections: "".join(section.replace("@", str(at)) for at in range(sections)).encode()


HTML_SECTION = f"<h2>Part @</h2><p>{PROSE}</p><table>{table('<tr>{}</tr>', '<td>{}</td>')}</table>"


def html(sections: int) -> bytes:
    return b"<h1>Harbour</h1>" + repeated(HTML_SECTION)(sections)


def epub(sections: int) -> bytes:
    items = "".join(f"<item id='c{at}' href='{at}.xhtml'/>" for at in range(sections))
    spine = "".join(f"<itemref idref='c{at}'/>" for at in range(sections))
    files = {
        "META-INF/container.xml": "<container><rootfiles><rootfile full-path='book.opf'/></rootfiles></container>",
        "book.opf": f"<package><manifest>{items}</manifest><spine>{spine}</spine></package>",
    }
    chapter = f"<html><body>{HTML_SECTION}</body></html>"
    return zipped(files | {f"{at}.xhtml": chapter.replace("@", str(at)) for at in range(sections)})


def office(folder: str, main_type: str, main_part: str, part_kind: str, parts: list[str]) -> bytes:
    """A package whose main part refers to its other parts as r0, r1 and so on."""

    def relationships(kind: str, targets: list[str]) -> str:
        links = (
            f'<Relationship Id="r{at}" Type="{RELATIONSHIPS}/{kind}" Target="{target}"/>'
            for at, target in enumerate(targets)
        )
        return f'<Relationships xmlns="{SCHEMAS}/package/2006/relationships">{"".join(links)}</Relationships>'

    main_name = "workbook.xml" if folder == "xl" else "presentation.xml"
    names = [f"{part_kind}s/{part_kind}{at + 1}.xml" for at in range(len(parts))]
    types = {main_name: f"{main_type}.main"} | {name: f"{main_type.split('.')[0]}.{part_kind}" for name in names}
    overrides = "".join(
        f'<Override PartName="/{folder}/{name}" ContentType="application/vnd.openxmlformats-officedocument.{kind}+xml"/>'
        for name, kind in types.items()
    )
    default = '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
    files = {
        "[Content_Types].xml": f'<Types xmlns="{SCHEMAS}/package/2006/content-types">{default}{overrides}</Types>',
        "_rels/.rels": relationships("officeDocument", [f"{folder}/{main_name}"]),
        f"{folder}/{main_name}": main_part,
        f"{folder}/_rels/{main_name}.rels": relationships(part_kind, names),
    }
    return zipped(files | {f"{folder}/{name}": part for name, part in zip(names, parts)})


def pptx(sections: int) -> bytes:
    spaces = f'xmlns:p="{SCHEMAS}/presentationml/2006/main" xmlns:a="{SCHEMAS}/drawingml/2006/main"'
    text = "<a:bodyPr/><a:p><a:r><a:t>{}</a:t></a:r></a:p>"
    shape = f"<p:sp><p:nvSpPr><p:nvPr>{{}}</p:nvPr></p:nvSpPr><p:txBody>{text}</p:txBody></p:sp>".format
    rows = table("<a:tr>{}</a:tr>", f"<a:tc><a:txBody>{text}</a:txBody></a:tc>")
    graphic = f'<a:graphicData uri="{SCHEMAS}/drawingml/2006/table"><a:tbl>{rows}</a:tbl></a:graphicData>'
    shapes = shape('<p:ph type="title"/>', "Part @") + shape("", PROSE)
    shapes += f"<p:graphicFrame><a:graphic>{graphic}</a:graphic></p:graphicFrame>"
    slide = f"<p:sld {spaces}><p:cSld><p:spTree>{shapes}</p:spTree></p:cSld></p:sld>"
    ids = "".join(f'<p:sldId id="{256 + at}" r:id="r{at}"/>' for at in range(sections))
    deck = f'<p:presentation {spaces} xmlns:r="{RELATIONSHIPS}"><p:sldIdLst>{ids}</p:sldIdLst></p:presentation>'
    slides = [slide.replace("@", str(at)) for at in range(sections)]
    return office("ppt", "presentationml.presentation", deck, "slide", slides)


def records(sections: int) -> list[tuple[str, str]]:
    return [("Part", "Notice"), *((f"Part {at}", sentence) for at in range(sections) for sentence in SENTENCES)]


def delimited(delimiter: str) -> Callable[[int], bytes]:
    return lambda sections: "".join(f'{part}{delimiter}"{notice}"\n' for part, notice in records(sections)).encode()


def xlsx(sections: int) -> bytes:
    space = f'xmlns="{SCHEMAS}/spreadsheetml/2006/main"'
    cell = '<c r="{}{}" t="inlineStr"><is><t>{}</t></is></c>'.format
    rows = "".join(
        f'<row r="{row}">{cell("A", row, part)}{cell("B", row, notice)}</row>'
        for row, (part, notice) in enumerate(records(sections), 1)
    )
    sheets = '<sheets><sheet name="Ferries" sheetId="1" r:id="r0"/></sheets>'
    workbook = f'<workbook {space} xmlns:r="{RELATIONSHIPS}">{sheets}</workbook>'
    sheet = f"<worksheet {space}><sheetData>{rows}</sheetData></worksheet>"
    return office("xl", "spreadsheetml.sheet", workbook, "worksheet", [sheet])


def json_keys(sections: int) -> bytes:
    notices = {f"ferry_{at}": sentence for at, sentence in enumerate(SENTENCES)}
    return json.dumps({f"part_{at}": notices for at in range(sections)}, indent=2).encode()


def docx(sections: int) -> bytes:
    heading = "<p><pPr><pStyle val='Heading1'/></pPr><r><t>Part {}</t></r></p>"
    section = f"<p><r><t>{PROSE}</t></r></p><tbl>{table('<tr>{}</tr>', '<tc><p><r><t>{}</t></r></p></tc>')}</tbl>"
    body = "".join(heading.format(at) + section for at in range(sections))
    return zipped({"word/document.xml": f"<document><body>{body}</body></document>"})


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


BARRED = table("{}|\n", "| {} ")
ALIGNED = table("{}\n", "{:8}")
RULE = "======= ======= =======\n"
MAKERS: dict[str, Callable[[int], bytes]] = {
    "pdf": pdf,
    "docx": docx,
    "html": html,
    "csv": delimited(","),
    "tsv": delimited("\t"),
    "xlsx": xlsx,
    "pptx": pptx,
    "epub": epub,
    "rst": repeated(f"Part @\n============\n\n{PROSE}\n\n{RULE}{ALIGNED}{RULE}\n"),
    "adoc": repeated(f"== Part @\n\n{PROSE}\n\n|===\n" + table("{}\n", "|{} ") + "|===\n\n"),
    "org": repeated(f"* Part @\n\n{PROSE}\n\n{BARRED}\n"),
    "mdx": repeated(f"## Part @\n\n{PROSE}\n\n" + BARRED.replace("\n", "\n|-|-|-|\n", 1) + "\n"),
    "json": json_keys,
    "yaml": repeated("part_@:\n" + "".join(f"  ferry_{at}: {text}\n" for at, text in enumerate(SENTENCES))),
    "toml": repeated("[part_@]\n" + "".join(f'ferry_{at} = "{text}"\n' for at, text in enumerate(SENTENCES))),
}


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
    parser.add_argument("--sections", type=int, default=300)
    parser.add_argument("formats", nargs="*", metavar="FORMAT", help=", ".join(MAKERS))
    arguments = parser.parse_args()
    for suffix in arguments.formats or MAKERS:
        sizes = (1, arguments.sections + 1, 10 * arguments.sections + 1)
        least, small, large = (min(cpu_seconds(arguments.kb, suffix, size) for _ in range(3)) for size in sizes)
        small, large = small - least, large - least
        if small <= 0:
            raise SystemExit(f"the {suffix} is read too quickly to time; raise --sections")
        print(f"{suffix:5} {small:6.2f} s {large:6.2f} s {large / small:5.1f} times")


if __name__ == "__main__":
    main()
