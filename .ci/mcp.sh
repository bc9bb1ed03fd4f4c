#!/usr/bin/env bash
# Checks kb against other people's MCP programs: the official Inspector calls every tool of `kb mcp`, and the
# agent calls two real servers. Also lints the example plugin.
#
# Usage: .ci/mcp.sh KB TOOLS TEST...
# KB is the program, TOOLS a folder to install into, and TEST the command that runs the integration tests.
set -euo pipefail

kb=$(realpath "$1")
mkdir -p "$2"
tools=$(realpath "$2")
shift 2
cd "$(dirname "$0")/.."

if [[ ! -e $tools/installed ]]; then
  python3 -m venv "$tools/venv"
  # This server does not start with version 2 of the SDK.
  "$tools/venv/bin/pip" install -q --disable-pip-version-check mcp-server-sqlite==2025.4.25 'mcp<2' mypy ruff
  npm install --silent --prefix "$tools" \
    @modelcontextprotocol/inspector@2.12.0 @modelcontextprotocol/server-everything@2026.8.31
  touch "$tools/installed"
fi
PATH=$PATH:$tools/venv/bin:$tools/node_modules/.bin

ruff check -q --no-cache --line-length 120 examples/plugins
mypy --strict --no-error-summary --cache-dir "$tools/mypy" examples/plugins
"$@" -- --ignored agent::servers::

workspace=$(mktemp -d)
trap 'rm -rf "$workspace"' EXIT
cd "$workspace"
echo 'Refunds are granted within 14 days of purchase.' >billing.md
"$kb" index . >/dev/null

# The Inspector hands its server only a few variables, and kb must find its models.
variables=()
for name in HOME KB_CACHE_DIR HF_HOME XDG_CACHE_HOME ORT_DYLIB_PATH; do
  [[ -z ${!name:-} ]] || variables+=(-e "$name=${!name}")
done

# Usage: inspect EXPECTED ARGUMENT...
inspect() {
  local expected=$1 output
  shift
  output=$(mcp-inspector --cli "$kb" mcp "${variables[@]}" --method "$@")
  if [[ $output != *"$expected"* ]]; then
    echo "mcp: no '$expected' in the Inspector's output for $*: $output" >&2
    exit 1
  fi
}

for tool in search read ask status; do
  inspect "\"name\": \"$tool\"" tools/list
done
inspect '1|Refunds are granted' tools/call --tool-name search --tool-arg query=refund limit=3
inspect 'billing.md:1' tools/call --tool-name read --tool-arg path=billing.md
inspect '"status": "answered"' tools/call --tool-name ask --tool-arg 'question=Within how many days are refunds granted?'
inspect '"files": 1' tools/call --tool-name status
echo "mcp: the Inspector listed and called every tool"
