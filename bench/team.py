#!/usr/bin/env python3
"""Measures what sharing an index costs, as whole processes. Run it under .ci/s3, which starts a server.

    .ci/s3 bench/team.py --kb target/release/kb vectors DOCS    a fresh clone with --vectors-from, against embedding
    .ci/s3 bench/team.py --kb target/release/kb change DOCS     publishing one changed file, against the first publish
    .ci/s3 bench/team.py --kb target/release/kb large FOLDER    a new reader of the workspace that `scale` left there

DOCS is a folder of files, or one with a corpus.jsonl whose ids are paths.
"""

import argparse
import contextlib
import json
import os
import random
import shutil
import socket
import statistics
import subprocess
import tempfile
import threading
import time
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

URL = f"s3://team/bench-{os.urandom(4).hex()}"
QUERIES = 100


class Machine:
    """A folder with a config and a cache of its own, which shares only the models."""

    def __init__(self, kb: Path, home: Path, folder: Path | None = None) -> None:
        self.kb, self.folder, cache = kb, folder or home / "work", home / "cache"
        self.folder.mkdir(parents=True, exist_ok=True)
        cache.mkdir(parents=True)
        for entry in Path(os.environ.get("KB_CACHE_DIR", Path.home() / ".cache/kb")).iterdir():
            if not entry.name.startswith("snapshots"):
                (cache / entry.name).symlink_to(entry)
        self.variables = {**os.environ, "KB_CACHE_DIR": str(cache), "XDG_CONFIG_HOME": str(home / "config")}

    def clone(self, files: Path) -> "Machine":
        copy, corpus = self.folder / "files", files / "corpus.jsonl"
        if not corpus.exists():
            shutil.copytree(files, copy, ignore=shutil.ignore_patterns(".kb", ".git"))
            return self
        with corpus.open(encoding="utf-8") as rows:
            for row in map(json.loads, rows):
                page = copy / row["_id"]
                page.parent.mkdir(parents=True, exist_ok=True)
                page.write_text(row["text"] + "\n", encoding="utf-8")
        return self

    def run(self, *arguments: str) -> tuple[float, Any]:
        """The seconds that a command took, and the JSON that it printed, if it was asked for any."""
        started = time.perf_counter()
        output = subprocess.check_output([self.kb, *arguments], cwd=self.folder, env=self.variables)
        return time.perf_counter() - started, json.loads(output) if "--json" in arguments else None

    def warm_query_milliseconds(self) -> float:
        """The median over the second half of the queries, which a process that watches its files answers."""
        process = subprocess.Popen(
            [self.kb, "mcp"],
            cwd=self.folder,
            env={**self.variables, "KB_RERANKER": "none"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

        def send(method: str, parameters: dict[str, Any], *, is_request: bool = True) -> str:
            assert process.stdin and process.stdout
            message = {"jsonrpc": "2.0", "method": method, "params": parameters, **({"id": 1} if is_request else {})}
            print(json.dumps(message), file=process.stdin, flush=True)
            return str(process.stdout.readline()) if is_request else ""

        client = {"name": "bench", "version": "1"}
        send("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})
        send("notifications/initialized", {}, is_request=False)
        seeded, times = random.Random(1), []
        for _ in range(2 * QUERIES):
            started = time.perf_counter()
            reply = send("tools/call", {"name": "search", "arguments": {"query": synthetic_query(seeded)}})
            times.append(time.perf_counter() - started)
            if ".md:" not in reply or "keyword only" in reply:
                raise SystemExit(f"the search was not a whole one: {reply}")
        process.communicate()
        return statistics.median(times[QUERIES:]) * 1000


class Meter:
    """Passes connections on to the S3 server, and counts the bytes that come back."""

    def __init__(self) -> None:
        self.listener, self.sizes = socket.create_server(("127.0.0.1", 0)), list[int]()
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self) -> None:
        address = urlsplit(os.environ["AWS_ENDPOINT_URL"])
        while True:
            client, server = self.listener.accept()[0], socket.create_connection((address.hostname, address.port or 80))
            for ends in ((client, server, []), (server, client, self.sizes)):
                ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self.relay, args=ends, daemon=True).start()

    @staticmethod
    def relay(source: socket.socket, sink: socket.socket, sizes: list[int]) -> None:
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 20):
                sizes.append(len(data))
                sink.sendall(data)
        # Otherwise a client would wait on a connection that the server has closed.
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_WR)


def synthetic_query(seeded: random.Random) -> str:
    return " ".join(f"w{int(200_000 ** seeded.random())}" for _ in range(5))


def moved(report: Any) -> int:
    return int(report["uploaded_bytes"] + report["downloaded_bytes"])


def vectors(kb: Path, files: Path, scratch: Path) -> None:
    publisher, clone = (Machine(kb, scratch / name).clone(files) for name in ("publisher", "clone"))
    embedding, _ = publisher.run("index", "files")
    publisher.run("publish", URL, "--yes")
    taking, report = clone.run("index", "files", "--vectors-from", URL, "--json")
    print(
        f"index and embed {embedding:.1f} s; with --vectors-from {taking:.2f} s, or 1/{embedding / taking:.0f} of that"
    )
    print(f"{report['reused']} of {report['chunks']} chunks had a vector to take")


def change(kb: Path, files: Path, scratch: Path) -> None:
    """Keywords alone, which is the harder case: vectors would make the first publish larger."""
    publisher, clone = (Machine(kb, scratch / name).clone(files) for name in ("publisher", "clone"))
    pages = sorted((clone.folder / "files").rglob("*.md"), key=lambda page: page.stat().st_size)
    with pages[len(pages) // 2].open("a") as page:
        page.write("\nThis sentence is new.\n")
    reports = []
    for machine in (publisher, clone):
        machine.run("index", "files", "--no-embed")
        reports.append(machine.run("publish", URL, "--yes", "--json")[1])
    first, second = map(moved, reports)
    print(f"{reports[0]['files']} files: the first publish moves {first / 1e6:.1f} MB")
    print(f"{reports[1]['changed']} changed, from a fresh clone: {second / 1e3:.0f} kB, or {second / first:.2%}")


def large(kb: Path, folder: Path, scratch: Path) -> None:
    publisher, reader, meter = Machine(kb, scratch / "publisher", folder), Machine(kb, scratch / "reader"), Meter()
    seconds, report = publisher.run("publish", URL, "--yes", "--json")
    print(f"{report['chunks']} chunks: published in {seconds:.0f} s, {moved(report) / 1e6:.0f} MB", flush=True)

    endpoint, reader.variables["AWS_ENDPOINT_URL"] = reader.variables["AWS_ENDPOINT_URL"], meter.url
    seconds, _ = reader.run("collection", "add", "docs", URL)
    added = sum(meter.sizes)
    print(
        f"a new reader adds it in {seconds:.1f} s, and downloads {added / 1e6:.0f} MB of keywords and text", flush=True
    )
    seconds, reply = reader.run("search", "--json", "--no-rerank", "--explain", synthetic_query(random.Random(2)))
    if not all("cosine" in hit["explain"] for hit in reply["hits"]):
        raise SystemExit("the search did not use the vectors")
    fetched, whole = sum(meter.sizes) - added, moved(report) - added
    share = f"{fetched / 1e6:.0f} MB of the {whole / 1e6:.0f} MB of vectors"
    print(f"its first answer takes {seconds:.1f} s, and {share}", flush=True)

    reader.variables["AWS_ENDPOINT_URL"] = endpoint
    local, remote = publisher.warm_query_milliseconds(), reader.warm_query_milliseconds()
    print(f"warm query: local {local:.0f} ms, published {remote:.0f} ms, or {remote / local:.1f} times as long")


def main() -> None:
    tasks = {task.__name__: task for task in (vectors, change, large)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kb", type=Path, required=True)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    if not os.environ.get("AWS_ENDPOINT_URL", "").startswith("http://127.0.0.1:"):
        raise SystemExit("run this under .ci/s3")
    with tempfile.TemporaryDirectory() as scratch:
        tasks[options.task](options.kb.resolve(), options.folder.resolve(), Path(scratch))


if __name__ == "__main__":
    main()
