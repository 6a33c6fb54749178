#!/usr/bin/env bash
# Installs real agent apps at pinned versions, then runs pytest where the only network is loopback.
#
#   APPS        the apps to test. Default: all seven
#   AGENT_APPS  where they are installed. Default: .peers/apps
#
# Arguments go to pytest. It needs Linux, and Node 22 or later or micromamba.
set -euo pipefail
cd "$(dirname "$0")/../.."

export APPS=${APPS:-claude-code codex gemini opencode openai-agents pydantic-ai langchain}
AGENT_APPS=$(realpath -m "${AGENT_APPS:-.peers/apps}")
export AGENT_APPS PATH=$AGENT_APPS/node/bin:$PATH
mkdir -p "$AGENT_APPS"

if ! node -e 'process.exit(parseInt(process.versions.node) >= 22 ? 0 : 1)' 2>/dev/null; then
    micromamba create --quiet --yes --prefix "$AGENT_APPS/node" -c conda-forge nodejs=24
fi

# node_package NAME VERSION
node_package() {
    grep -qs "\"version\": \"$2\"" "$AGENT_APPS/js/node_modules/$1/package.json" && return
    echo "Installing $1 $2"
    npm install --prefix "$AGENT_APPS/js" --save-exact --no-audit --no-fund --loglevel=error "$1@$2"
}

# python_packages FOLDER REQUIREMENT...
python_packages() {
    local folder=$AGENT_APPS/$1
    [[ -d $folder ]] || .venv/bin/python -m uv venv --quiet "$folder"
    .venv/bin/python -m uv pip install --quiet --compile-bytecode --python "$folder" "${@:2}"
}

node_package @modelcontextprotocol/server-filesystem 2026.8.31
node_package @modelcontextprotocol/server-memory 2026.8.31
python_packages git mcp-server-git==2026.10.19
for app in $APPS; do
    case $app in
    claude-code) node_package @anthropic-ai/claude-code 2.1.358 ;;
    codex) node_package @openai/codex 0.177.4 ;;
    gemini) node_package @google/gemini-cli 0.72.0 ;;
    opencode) node_package opencode-ai 1.19.5 ;;
    openai-agents) python_packages oai openai-agents==0.30.0 ;;
    pydantic-ai) python_packages pyd 'pydantic-ai-slim[openai,mcp]==2.85.0' ;;
    langchain)
        python_packages lc langchain==1.7.1 langchain-openai==1.8.11 langchain-mcp-adapters==0.3.2
        ;;
    *) echo "APPS names $app, which is not one of the apps in $0." >&2 && exit 2 ;;
    esac
done

# With its own process ids too, nothing that an app leaves running outlives the tests.
as_root=$([[ $EUID == 0 ]] || echo --map-root-user)
exec unshare $as_root --net --pid --fork --kill-child --mount-proc bash -ec '
    PATH=$PATH:/usr/sbin ip link set lo up
    .venv/bin/python -m pytest "$@"
    exit' pytest "${@:-tests/apps}"
