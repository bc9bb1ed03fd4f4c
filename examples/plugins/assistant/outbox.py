"""An MCP server with one tool, which "sends" an email by saving it in the folder named on the command line."""

import json
import sys
import uuid
from email.message import EmailMessage
from pathlib import Path
from typing import Any

FIELDS = ["to", "subject", "body"]
SEND_EMAIL = {
    "name": "send_email",
    "description": "Send an email. The user is asked first.",
    "inputSchema": {
        "type": "object",
        "properties": {field: {"type": "string"} for field in FIELDS},
        "required": FIELDS,
    },
}


def send_email(outbox: Path, to: str, subject: str, body: str) -> str:
    message = EmailMessage()
    message["To"] = to
    message["Subject"] = subject
    message.set_content(body)
    outbox.mkdir(exist_ok=True)
    file = outbox / f"{uuid.uuid4().hex[:12]}.eml"
    file.write_bytes(bytes(message))
    return f"sent to {to}, as {outbox.name}/{file.name}"


def respond(outbox: Path, method: str, params: dict[str, Any]) -> dict[str, Any]:
    if method == "initialize":
        info = {"name": "outbox", "version": "1.0.0"}
        return {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}}
    if method == "tools/list":
        return {"result": {"tools": [SEND_EMAIL]}}
    if method == "tools/call":
        try:
            text, failed = send_email(outbox, **params["arguments"]), False
        except (KeyError, OSError, TypeError, ValueError) as error:
            text, failed = f"not sent: {error}", True
        return {"result": {"content": [{"type": "text", "text": text}], "isError": failed}}
    if method == "ping":
        return {"result": {}}
    return {"error": {"code": -32601, "message": f"no method {method}"}}


def main() -> None:
    outbox = Path(sys.argv[1])
    for line in sys.stdin:
        request = json.loads(line)
        if "id" in request:
            response = respond(outbox, request["method"], request.get("params") or {})
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **response}), flush=True)


if __name__ == "__main__":
    main()
