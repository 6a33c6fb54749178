#!/usr/bin/env bash
# Installs the recorders that the benchmarks compare with, and this checkout, into .peers/bench/.
# Each has its own environment, all on one Python, with bytecode compiled.
set -euo pipefail
cd "$(dirname "$0")/../.."
source tests/interop/venv.sh

# mcp-vcr and mcp-cassette need Python 3.12.
python=.venv/bin/python
if ! $python -c 'import sys; sys.exit(sys.version_info < (3, 12))'; then
    python=.peers/python/bin/python
    if [[ ! -x $python ]]; then
        if ! command -v micromamba >/dev/null; then
            echo "The benchmarks need a .venv on Python 3.12 or later, or micromamba." >&2
            exit 1
        fi
        echo "Installing Python 3.12"
        micromamba create --quiet --yes --prefix "$PWD/.peers/python" -c conda-forge python=3.12
    fi
fi

peer_env $python bench/mcp-rec mcp-rec==0.1.1
peer_env $python bench/mcp-vcr mcp-vcr==0.2.2
peer_env $python bench/mcp-cassette 'mcp-cassette[http]==0.4.0'
peer_env $python bench/mcp-proxy mcp-proxy==0.13.0

# The dependencies may have changed since the last install.
[[ pyproject.toml -nt .peers/bench/ours/installed ]] && rm -f .peers/bench/ours/installed
peer_env $python bench/ours --editable .
$python -m compileall -q recorder replay
