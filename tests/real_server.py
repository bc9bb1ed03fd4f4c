"""What .ci/ollama and .ci/llama-cpp check, once their server has its models.

Usage: real_server.py KB ollama|llamacpp URL
"""

import http.server
import json
import os
import subprocess
import sys
import tempfile
import threading
import urllib.request
from pathlib import Path

KB = Path(sys.argv[1]).resolve()
SERVER, URL = sys.argv[2:]
FILES = {
    "billing.md": "# Billing\n\nInvoices are sent monthly.\n\nRefunds are granted within 14 days of purchase.\n",
    "rules.md": "# Office\n\nDogs are welcome on Fridays.\n",
}


def kb(*arguments: str, statuses: tuple[int, ...] = (0,), lines: str = "") -> subprocess.CompletedProcess[str]:
    environment = {**os.environ, "KB_EMBEDDINGS_URL": URL}
    run = subprocess.run([KB, *arguments], env=environment, input=lines, capture_output=True, text=True, check=False)
    assert run.returncode in statuses, run
    return run


def check_embeddings() -> None:
    report = json.loads(kb("index", ".", "--model", "server:minilm", "--json").stdout)
    assert report["model"] == "server:minilm" and report["embedded"] == len(FILES), report
    for query, path in [("getting my money back", "billing.md"), ("bring a puppy to work", "rules.md")]:
        hits = json.loads(kb("search", query, "--mode", "vector", "--json").stdout)["hits"]
        assert hits[0]["path"] == path, hits
    # More than llama.cpp takes in one batch, and than the model has positions for.
    Path("long.csv").write_text("name,notes\nAda," + "a b c d " * 160 + "\n")
    report = json.loads(kb("index", "--json").stdout)
    assert json.loads(kb("status", "--json").stdout)["embedded"] == report["chunks"], report
    Path("long.csv").unlink()
    print("embeddings: found by meaning, and a long row is embedded")


def check_chat(provider: str) -> None:
    question = "Within how many days are refunds granted?"
    # conda-forge's llama.cpp is many times slower on one thread.
    most = "120" if SERVER == "ollama" else "16"
    flags = ["--base-url", URL, "--temperature", "0", "--max-tokens", most, "--json"]
    answer = json.loads(kb("ask", question, "--llm", f"{provider}/smollm2", *flags).stdout)
    usage = answer["usage"]
    assert usage["input_tokens"] > 0 and usage["output_tokens"] > 0 and "estimated" not in usage, answer
    # Whatever the model wrote, the reader gets the file's own lines, or is told why they are quoted.
    assert answer["citations"] and (answer["mode"] == "generated" or answer["note"]), answer
    for citation in answer["citations"]:
        lines = FILES[citation["path"]].split("\n")[citation["start_line"] - 1 : citation["end_line"]]
        assert citation["quote"] in "\n".join(lines), answer
    assert "absent" in kb("ask", question, "--llm", f"{provider}/absent", *flags, statuses=(2,)).stderr
    print(f"{provider}: {answer['mode']}, {answer['answer']!r}, rejected {answer['rejected']}")


def read_as_shown(conversation: str, *flags: str) -> tuple[str, subprocess.CompletedProcess[str]]:
    """The model is too small to call a tool unless it has seen that done, so it resumes a conversation that has."""
    entries: list[tuple[str, dict[str, object]]] = []
    for name in ["todo.md", "notes.md", "ideas.md"]:
        call = {"id": f"call_{name[:-3]}", "name": "read", "arguments": json.dumps({"path": name})}
        entries += [
            ("request", {"role": "user", "text": f"Read {name}"}),
            ("step", {"role": "assistant", "text": "", "tool_calls": [call]}),
            ("step", {"role": "tool_result", "call_id": call["id"], "text": f"{name} is empty", "is_error": False}),
            ("step", {"role": "assistant", "text": "I have read it."}),
        ]
    journal = Path(f".kb/conversations/{conversation}.jsonl")
    journal.parent.mkdir(exist_ok=True)
    records = [{"version": 1}, *({"entry": {"kind": kind, "message": message}} for kind, message in entries)]
    journal.write_text("".join(f"{json.dumps(record)}\n" for record in records))

    limits = ["--max-steps", "2", "--temperature", "0", "--max-tokens", "200"]
    run = kb("chat", "--resume", conversation, *limits, *flags, lines="Read rules.md\n")
    added = [json.loads(line) for line in journal.read_text().splitlines()[len(records) :]]
    _, asked, result, replied = [record["entry"]["message"] for record in added if "entry" in record]
    assert asked["tool_calls"][0]["id"] == result["call_id"] and "3|Dogs are welcome" in result["text"], added
    assert replied["role"] == "assistant", added
    return asked["tool_calls"][0]["name"], run


def check_tool_call(provider: str, url: str = URL) -> None:
    called, run = read_as_shown(provider, "--llm", f"{provider}/smollm2-tools", "--base-url", url)
    print(f"{provider}: called {called}, then {run.stdout.strip()!r}")


def check_text_calls(provider: str) -> None:
    """Ollama refuses tools for a model whose template has none, and kb must go on in words."""
    called, run = read_as_shown(f"text-{provider}", "--llm", f"{provider}/smollm2", "--base-url", URL)
    assert "calls tools as text" in run.stderr, run
    print(f"{provider}: called {called} as text, then {run.stdout.strip()!r}")


def check_schema(provider: str) -> None:
    """Whatever the model writes, a value is the file's own or is withheld. Only one protocol binds it to JSON."""
    properties = {"refund_days": {"type": ["integer", "null"]}, "manager": {"type": ["string", "null"]}}
    Path(".kb/schema.json").write_text(json.dumps({"type": "object", "properties": properties}))
    flags = ["--llm", f"{provider}/smollm2", "--base-url", URL, "--temperature", "0", "--max-tokens", "200"]
    question = "Within how many days are refunds granted?"
    statuses = (0, 1) if provider == SERVER else (0, 1, 2)
    answer = json.loads(
        kb("ask", question, "--schema", ".kb/schema.json", "--each", "billing.md", *flags, statuses=statuses).stdout
    )
    if "error" in answer:
        assert "did not fill in the form" in answer["error"] or "token limit" in answer["error"], answer
    else:
        assert answer["data"]["refund_days"] in (14, None) and answer["data"]["manager"] is None, answer
        assert all("14 days" in citation["quote"] for citation in answer["citations"]), answer
    print(f"{provider}: data {answer.get('data')}, rejected {answer['rejected']}, error {answer.get('error')}")


def check_window() -> None:
    """A router tells a model's window only when it is asked about that model."""
    run = kb("agent", "word " * 9000, "--llm", "llamacpp/smollm2", "--base-url", URL, statuses=(2,))
    assert "the model's window has room for" in run.stderr, run
    print("llamacpp: knew the window")


class LikeOpenAi(http.server.BaseHTTPRequestHandler):
    """Refuses tools on chat completions as OpenAI does, and passes Responses on to the real server."""

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        status, reply = 400, b'{"error": {"message": "Function tools with reasoning_effort are not supported"}}'
        if self.path.endswith("/responses"):
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            request = urllib.request.Request(f"{URL}/responses", body, {"content-type": "application/json"})
            status, reply = 200, direct.open(request).read()
        self.send_response(status)
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_: object) -> None:
        pass


def check_responses() -> None:
    proxy = http.server.ThreadingHTTPServer(("127.0.0.1", 0), LikeOpenAi)
    threading.Thread(target=proxy.serve_forever, daemon=True).start()
    check_tool_call("openai", f"http://127.0.0.1:{proxy.server_port}/v1")


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    for name, text in FILES.items():
        Path(name).write_text(text)
    check_embeddings()
    check_chat(SERVER)
    check_chat("anthropic")
    if SERVER == "ollama":
        check_tool_call("ollama")
        check_tool_call("anthropic")
        check_responses()
        for provider in [SERVER, "anthropic"]:
            check_schema(provider)
            check_text_calls(provider)
    else:
        check_window()
