#!/usr/bin/env bash
# Installs the real clients and servers of the interop tests into .peers/.
# A part that is already there, at the pinned version, is left alone.
set -euo pipefail
cd "$(dirname "$0")/../.."
source tests/interop/venv.sh

MCP=2.4.1
mkdir -p .peers/bin

# The conformance suite, and the WebSocket client of the TypeScript SDK, need Node 22.
is_recent_node() {
    "$1" -e 'process.exit(parseInt(process.versions.node) >= 22 ? 0 : 1)' 2>/dev/null
}

link_node() {
    is_recent_node .peers/bin/node && return
    if is_recent_node node; then
        ln -sf "$(command -v node)" .peers/bin/node
    elif command -v micromamba >/dev/null; then
        echo "Installing Node 24"
        micromamba create --quiet --yes --prefix "$PWD/.peers/nodejs" -c conda-forge nodejs=24
        ln -sf ../nodejs/bin/node .peers/bin/node
    else
        echo "The interop tests need Node 22 or later on PATH, or micromamba to install it." >&2
        exit 1
    fi
}

node_packages() {
    cmp -s tests/interop/package.json .peers/node/installed && return
    echo "Installing the Node peers"
    mkdir -p .peers/node
    cp tests/interop/package.json .peers/node/
    PATH=$PWD/.peers/bin:$PATH npm install --prefix .peers/node \
        --no-package-lock --ignore-scripts --no-audit --no-fund --loglevel=error
    cp tests/interop/package.json .peers/node/installed
}

# The server that the conformance suite is written for ships only in the SDK's sources.
example_server() {
    [[ -f .peers/example/mcp-$MCP.installed ]] && return
    echo "Installing the example server of mcp $MCP"
    rm -rf .peers/example
    .venv/bin/python -m pip download --quiet --disable-pip-version-check \
        --no-deps --no-binary mcp --dest .peers/example "mcp==$MCP"
    tar -xzf ".peers/example/mcp-$MCP.tar.gz" -C .peers/example --strip-components=5 \
        "mcp-$MCP/examples/servers/everything-server/mcp_everything_server/server.py"
    touch ".peers/example/mcp-$MCP.installed"
}

link_node
node_packages
example_server
peer_env .venv/bin/python mcp2 "mcp==$MCP" mcp-server-git==2026.10.19
peer_env .venv/bin/python mcp1 "mcp[ws]==1.30.0" mcp-server-sqlite==2025.4.25
peer_env .venv/bin/python mlflow mlflow==3.19.0 --no-compile-bytecode  # a real OTLP back end
