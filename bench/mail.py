#!/usr/bin/env python3
"""Times keyword indexing of a mailbox beside that of the same text as Markdown notes.

    bench/mail.py --kb target/release/kb [--messages 20000] [--runs 3]

The messages are made up, from a fixed seed. They have the headers that servers add, and most are replies that quote
an earlier one. Half have an HTML form beside the plain one, one in ten has only HTML, and one in twenty has a small
attachment. Each form's rate is the size of the Markdown over the time that `kb index --no-embed` takes.
"""

import argparse
import html
import itertools
import json
import random
import shutil
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email.message import EmailMessage
from email.utils import format_datetime
from pathlib import Path

# The share of Markdown's rate that mail must reach.
TARGET = 0.5
NEEDLE = "zanzibar"


@dataclass
class Letter:
    sender: str
    recipient: str
    subject: str
    date: datetime
    paragraphs: list[str]
    quoted: list[str]
    attachment: str


def letters(count: int, chance: random.Random) -> list[Letter]:
    syllables = [consonant + vowel for consonant in "bcdfghlmnprstv" for vowel in "aeiou"]
    vocabulary = ["".join(chance.choices(syllables, k=chance.randint(1, 4))) for _ in range(30_000)] + ["café"]
    chance.shuffle(vocabulary)
    # Zipf's law.
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(vocabulary) + 1)))

    def words(least: int, most: int) -> str:
        return " ".join(chance.choices(vocabulary, cum_weights=weights, k=chance.randint(least, most))).capitalize()

    def paragraph() -> str:
        return " ".join(words(6, 22) + "." for _ in range(chance.randint(1, 5)))

    people = [f"Person {number} <person{number}@example.com>" for number in range(200)]
    made: list[Letter] = []
    for number in range(count):
        earlier = chance.choice(made[-50:]) if made and chance.random() < 0.6 else None
        made.append(
            Letter(
                sender=chance.choice(people),
                recipient=chance.choice(people),
                subject="Re: " + earlier.subject.removeprefix("Re: ") if earlier else words(2, 7),
                date=datetime(2020, 1, 1, tzinfo=UTC) + timedelta(hours=2 * number),
                paragraphs=[paragraph() for _ in range(chance.randint(1, 7))],
                quoted=earlier.paragraphs if earlier else [],
                attachment=paragraph() if chance.random() < 0.05 else "",
            )
        )
    made[-1].paragraphs.append(f"The last word is {NEEDLE}.")
    return made


def plain(letter: Letter) -> str:
    history = [f"On Monday, {letter.recipient} wrote:"] + [f"> {one}" for one in letter.quoted] if letter.quoted else []
    return "\n\n".join(letter.paragraphs + history) + "\n"


def as_html(letter: Letter) -> str:
    def blocks(paragraphs: list[str]) -> str:
        return "".join(f'<div style="font-family:Arial">{html.escape(one)}</div><br>' for one in paragraphs)

    attribution = html.escape(f"On Monday, {letter.recipient} wrote:")
    history = f"<div>{attribution}</div><blockquote>{blocks(letter.quoted)}</blockquote>" if letter.quoted else ""
    return f"<html><body>{blocks(letter.paragraphs)}{history}</body></html>"


def as_markdown(letter: Letter) -> str:
    header = f"From: {letter.sender}\nTo: {letter.recipient}\nDate: {letter.date}"
    return f"# {letter.subject}\n\n{header}\n\n{plain(letter)}\n{letter.attachment}\n"


def as_message(letter: Letter, chance: random.Random) -> bytes:
    message, date = EmailMessage(), format_datetime(letter.date)
    message["From"], message["To"], message["Subject"] = letter.sender, letter.recipient, letter.subject
    form = chance.random()
    if form < 0.1:
        message.set_content(as_html(letter), subtype="html", cte="quoted-printable")
    else:
        message.set_content(plain(letter), cte="base64" if form < 0.2 else "quoted-printable")
    if form >= 0.5:
        message.add_alternative(as_html(letter), subtype="html", cte="quoted-printable")
    if letter.attachment:
        message.add_attachment(letter.attachment.encode(), "application", "octet-stream", filename="notes.txt")
    hops = "".join(f"Received: from mx{hop}.example.com by mx.example.com with ESMTPS; {date}\n" for hop in range(3))
    signature = f"DKIM-Signature: v=1; a=rsa-sha256; d=example.com; b={chance.randbytes(170).hex()}\n"
    return f"{hops}{signature}Date: {date}\n".encode() + message.as_bytes()


def write(scratch: Path, count: int) -> int:
    """Writes each form in a folder of its own, and returns the size of the Markdown."""
    chance, size = random.Random(1), 0
    for folder in ("Markdown", "Maildir/cur", "mbox"):
        (scratch / folder).mkdir(parents=True)
    with (scratch / "mbox/all.mbox").open("wb") as mbox:
        for number, letter in enumerate(letters(count, chance)):
            message = as_message(letter, chance)
            size += (scratch / f"Markdown/{number}.md").write_bytes(as_markdown(letter).encode())
            (scratch / f"Maildir/cur/{1_600_000_000 + number}.M{number}.host:2,S").write_bytes(message)
            mbox.write(b"From - Wed Jan  1 00:00:00 2020\n" + message + b"\n")
    return size


def timed(command: list[str], folder: Path) -> tuple[float, bytes]:
    started = time.perf_counter()
    output = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=True).stdout
    return time.perf_counter() - started, output


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kb", default="kb")
    parser.add_argument("--messages", type=int, default=20_000)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    kb = str(Path(shutil.which(options.kb) or options.kb).absolute())

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        megabytes = write(scratch, options.messages) / 1e6
        indexing: dict[str, list[float]] = {"Markdown": [], "Maildir": [], "mbox": []}
        searching: dict[str, list[float]] = {form: [] for form in indexing}
        # The forms take turns, so that a busy moment of the machine falls on all.
        for _, form in itertools.product(range(options.runs), indexing):
            shutil.rmtree(scratch / form / ".kb", ignore_errors=True)
            indexing[form].append(timed([kb, "index", ".", "--no-embed"], scratch / form)[0])
            seconds, output = timed([kb, "search", NEEDLE, "--mode", "keyword", "--json"], scratch / form)
            searching[form].append(seconds)
            if NEEDLE not in json.loads(output)["hits"][0]["text"]:
                raise SystemExit(f"the last message is not found in the {form}")

    print(f"{options.messages} messages, {megabytes:.1f} MB as Markdown\n")
    print("| Form | Indexing | MB/s | Share of Markdown's rate | A search |\n|---|---:|---:|---:|---:|")
    times = {form: statistics.median(taken) for form, taken in indexing.items()}
    for form, seconds in times.items():
        share, search = times["Markdown"] / seconds, statistics.median(searching[form])
        print(f"| {form} | {seconds:.1f} s | {megabytes / seconds:.1f} | {share:.2f} | {search:.2f} s |")
    if times["Markdown"] / max(times.values()) < TARGET:
        raise SystemExit(f"mail is indexed at less than {TARGET} of Markdown's rate")


if __name__ == "__main__":
    main()
