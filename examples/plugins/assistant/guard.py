"""A hook that keeps the agent out of private/ and outbox/, and leaves sending to the user."""

import json
import sys
from pathlib import Path

CLOSED_FOLDERS = {
    "private": "private/ is closed to the assistant",
    "outbox": "mail reaches outbox/ only through send_email",
}
ALWAYS_ASK = {
    "mcp__outbox__send_email": "this sends the email",
    "Bash": "a command could read private/ or send mail",
}


def decide(decision: str, reason: str) -> None:
    verdict = {
        "hookEventName": "PreToolUse",
        "permissionDecision": decision,
        "permissionDecisionReason": reason,
    }
    print(json.dumps({"hookSpecificOutput": verdict}))


def main() -> None:
    call = json.load(sys.stdin)
    if call["tool_name"] in ALWAYS_ASK:
        # Unlike an ordinary approval, "ask" holds even under --allow.
        decide("ask", ALWAYS_ASK[call["tool_name"]])
    elif path := call["tool_input"].get("path"):
        for folder, reason in CLOSED_FOLDERS.items():
            # kb has resolved the links in the path.
            if Path(path).is_relative_to(Path(call["cwd"], folder).resolve()):
                decide("deny", reason)


if __name__ == "__main__":
    main()
