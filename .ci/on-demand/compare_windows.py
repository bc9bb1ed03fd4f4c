"""Uses kb for Windows under Wine as a person would, and holds it to what kb for Linux does with the same files.

Usage: compare_windows.py KB KB_EXE MODELS_FOLDER SCRATCH_FOLDER. `windows`, beside this file, sets Wine up and calls it.
"""

import json
import os
import shutil
import subprocess
import sys
import time
import urllib.error
import urllib.request
from dataclasses import dataclass
from pathlib import Path
from typing import Any

REPOSITORY = Path(__file__).resolve().parents[2]
QUERIES = [
    "How long do reflog entries last?",
    "disk mirrors do not protect me",
    "exponential backoff jitter",
    "BM25",
    "连接池耗尽",
    "缓存穿透怎么办",
]
REFUNDS = "# Billing\n\nRefunds are granted within 14 days of purchase.\n"
# No file on Windows can have the first five names, nor one folder the last two.
FORBIDDEN = ["what?.md", "a:b.md", "nul.md", "c:/d.md", "back\\slash.md", "Case.md", "case.md"]


@dataclass
class System:
    program: list[str]
    home: Path
    variables: dict[str, str]

    def folder(self, name: str, files: dict[str, str]) -> Path:
        folder = self.home / name
        folder.mkdir(exist_ok=True)
        for path, text in files.items():
            (folder / path).parent.mkdir(exist_ok=True)
            (folder / path).write_text(text)
        return folder

    def start(self, folder: Path, *arguments: str) -> subprocess.Popen[str]:
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("KB_", "ORT_"))}
        return subprocess.Popen(
            [*self.program, *arguments],
            cwd=folder,
            env=inherited | self.variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )

    def run(self, folder: Path, *arguments: str, lines: str = "", status: int = 0) -> str:
        process = self.start(folder, *arguments)
        output = process.communicate(lines)[0]
        assert process.returncode == status, (arguments, process.returncode, output)
        return output

    def json(self, folder: Path, *arguments: str, status: int = 0) -> Any:
        return json.loads(self.run(folder, *arguments, "--json", status=status))

    def rankings(self, folder: Path, *flags: str) -> list[list[tuple[str, int]]]:
        output = self.run(folder, "search", "--batch", "--json", *flags, lines="\n".join(QUERIES))
        return [places(json.loads(line)) for line in output.splitlines()]


def places(result: Any) -> list[tuple[str, int]]:
    return [(hit["path"], hit["start_line"]) for hit in result["hits"]]


def the_readmes_question_and_rankings_are_as_on_linux(linux: System, windows: System) -> None:
    outcomes = []
    for system in linux, windows:
        folder = system.folder("samples", {"kb.toml": 'sources = ["knowledge"]\n'})
        shutil.copytree(REPOSITORY / "knowledge", folder / "knowledge")
        answer = system.run(folder, "ask", QUERIES[0])
        assert "90 days" in answer and "knowledge/en/git-recovery.md:19" in answer, answer
        rankings = [system.rankings(folder, "--mode", mode) for mode in ("keyword", "vector", "hybrid")]
        assert all(len(of_mode) == len(QUERIES) and all(of_mode) for of_mode in rankings), rankings
        outcomes.append((answer, rankings))
    assert outcomes[0] == outcomes[1], outcomes


def documents_are_read_as_on_linux(linux: System, windows: System) -> None:
    names = ["chromium.pdf", "pandoc.docx", "openpyxl.xlsx", "python-pptx.pptx"]
    documents = [REPOSITORY / "tests/fixtures" / name for name in names]
    texts = []
    for system in linux, windows:
        folder = system.folder("documents", {})
        for document in documents:
            shutil.copy(document, folder)
        system.run(folder, "index", ".", "--no-embed")
        texts.append([system.run(folder, "read", document.name) for document in documents])
    assert texts[0] == texts[1], texts


def an_edit_and_a_kill_leave_the_index_whole(_: System, windows: System) -> None:
    notes = {f"{number}.md": f"# Note {number}\n\nHarbour {number} has {number * 7} boats.\n" for number in range(200)}
    folder = windows.folder("killed", notes | {"billing.md": REFUNDS})
    for sign in "**/*.store", "**/vectors.lance":
        indexing = windows.start(folder, "index", ".", "--model", "english")
        while not any(folder.glob(sign)) and indexing.poll() is None:
            time.sleep(0.005)
        assert indexing.poll() is None, f"it ended before it had written {sign}"
        indexing.kill()
        indexing.wait()
    (folder / "billing.md").write_text(REFUNDS.replace("14", "30"))
    assert "30 days" in windows.run(folder, "search", "refunds", "--mode", "keyword")
    assert windows.json(folder, "index")["files"] == len(notes) + 1
    assert places(windows.json(folder, "search", "getting my money back", "--mode", "vector"))[0][0] == "billing.md"


def verify_tells_true_from_false(_: System, windows: System) -> None:
    folder = windows.folder("claims", {"billing.md": REFUNDS, "kb.toml": 'sources = ["."]\n'})
    assert windows.json(folder, "verify", "Refunds are granted within 14 days.")["status"] == "supported"
    assert windows.json(folder, "verify", "Refunds are granted within 60 days.", status=1)["status"] == "contradicted"


def mcp_and_the_page_follow_an_index_that_is_rebuilt_beside_them(_: System, windows: System) -> None:
    folder = windows.folder("served", {"账单.md": REFUNDS})
    windows.run(folder, "index", ".")
    mcp, server = windows.start(folder, "mcp"), windows.start(folder, "serve", "--port", "0")

    def call(method: str, parameters: dict[str, object]) -> str:
        assert mcp.stdin and mcp.stdout
        print(
            json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": parameters}), file=mcp.stdin, flush=True
        )
        return mcp.stdout.readline()

    def get(path: str, token: str) -> str:
        request = urllib.request.Request(site + path, headers={"Authorization": f"Bearer {token}"})
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
                return str(response.read().decode())
        except urllib.error.HTTPError as error:
            return str(error.code)

    try:
        assert server.stdout
        site, token = server.stdout.readline().strip().split("?token=")
        client = {"name": "check", "version": "1"}
        call("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})
        assert get("api/files", "wrong") == "401"
        for days, flags in ("14 days", []), ("20 days", []), ("30 days", ["--rebuild"]):
            (folder / "账单.md").write_text(REFUNDS.replace("14 days", days))
            windows.run(folder, "index", *flags)
            found = call("tools/call", {"name": "search", "arguments": {"query": "refunds"}})
            assert days in found and "账单.md" in found, found
            shown = get("api/search?q=refunds", token)
            assert days in shown and "账单.md" in shown, shown
    finally:
        mcp.kill()
        server.kill()


def a_snapshot_from_either_system_is_read_on_the_other(linux: System, windows: System) -> None:
    odd = {name: f"Harbour {number} is odd.\n" for number, name in enumerate(FORBIDDEN)}
    for publisher, reader, files in (linux, windows, odd), (windows, linux, {}):
        name = "from-linux" if publisher is linux else "from-windows"
        files = files | {"docs/账单.md": REFUNDS}
        folder = publisher.folder(name, files)
        publisher.run(folder, "index", ".")
        publisher.run(folder, "publish", f"../../{name}", "--yes")
        reader.run(reader.home, "collection", "add", name, f"../{name}")
        for mode in "keyword", "vector":
            query = ["search", "harbour refunds", "--mode", mode, "-n", "20"]
            found = places(reader.json(reader.home, *query, "--in", name))
            assert found == places(publisher.json(folder, *query)) and len(found) == len(files), found
        for path, text in files.items():
            assert reader.json(reader.home, "read", f"{name}://{path}", "--in", name)["text"] == text.strip(), path


def a_share_holds_a_workspace_a_source_and_a_snapshot(_: System, windows: System) -> None:
    # Wine takes this folder for \\nas\team, and uses no network.
    share = Path(os.environ["WINEPREFIX"], "dosdevices/unc/nas/team")
    (share / "notes").mkdir(parents=True)
    (share / "notes/billing.md").write_text(REFUNDS)
    home = windows.folder("near", {"kb.toml": "sources = ['\\\\nas\\team\\notes']\n"})
    assert windows.run(home, "search", "refunds", status=2) == ""
    windows.run(home, "trust", "--yes")
    assert places(windows.json(home, "search", "refunds")) == [("//nas/team/notes/billing.md", 1)]
    windows.run(home, "-C", r"\\nas\team\notes", "index", ".")
    windows.run(home, "-C", r"\\nas\team\notes", "publish", r"\\nas\team\published", "--yes")
    windows.run(home, "collection", "add", "team", r"\\nas\team\published")
    assert places(windows.json(home, "search", "money back", "--mode", "vector", "--in", "team")) == [("billing.md", 1)]


def main() -> None:
    kb, kb_exe, models, scratch = (Path(argument).resolve() for argument in sys.argv[1:5])
    for name in "linux", "windows":
        (scratch / name / "cache").mkdir(parents=True)
        (scratch / name / "cache/models").symlink_to(models)
    for runtime in models.parent.glob("onnxruntime-*"):
        (scratch / "linux/cache" / runtime.name).symlink_to(runtime)
    own_folders = {"KB_CACHE_DIR": f"{scratch}/linux/cache", "XDG_CONFIG_HOME": f"{scratch}/linux/config"}
    linux = System([str(kb)], scratch / "linux", own_folders)
    windows = System(["wine", str(kb_exe)], scratch / "windows", {"KB_CACHE_DIR": f"Z:{scratch}/windows/cache"})
    for check in (
        the_readmes_question_and_rankings_are_as_on_linux,
        documents_are_read_as_on_linux,
        an_edit_and_a_kill_leave_the_index_whole,
        verify_tells_true_from_false,
        mcp_and_the_page_follow_an_index_that_is_rebuilt_beside_them,
        a_snapshot_from_either_system_is_read_on_the_other,
        a_share_holds_a_workspace_a_source_and_a_snapshot,
    ):
        check(linux, windows)
        print("windows:", check.__name__.replace("_", " "), flush=True)


if __name__ == "__main__":
    main()
