#!/usr/bin/env bash
# Installs the peers, the last release and this checkout into .peers/bench/. Each has its own
# environment, with bytecode compiled. All but mitmproxy, from conda-forge, are on one Python.
set -euo pipefail
cd "$(dirname "$0")/../.."
source tests/interop/venv.sh

# conda_env FOLDER PACKAGE
conda_env() {
    [[ -x $1/bin/python ]] && return
    if ! command -v micromamba >/dev/null; then
        echo "The benchmarks need micromamba, to install $2." >&2
        exit 1
    fi
    echo "Installing $2"
    micromamba create --quiet --yes --prefix "$PWD/$1" -c conda-forge "$2"
}

conda_env .peers/python python=3.12 # mcp-vcr needs it
conda_env .peers/bench/mitmproxy mitmproxy=12.2.1
python=.peers/python/bin/python

peer_env $python bench/mcp-rec mcp-rec==0.1.1
peer_env $python bench/mcp-vcr mcp-vcr==0.2.2

release=.peers/bench/225bb81
if [[ ! -d $release ]]; then
    git archive 225bb81 | tar -x --one-top-level="$(realpath $release)"
fi
peer_env $python bench/release "./$release"

# The dependencies may have changed since the last install.
[[ pyproject.toml -nt .peers/bench/ours/installed ]] && rm -f .peers/bench/ours/installed
peer_env $python bench/ours --editable "$PWD"
$python -m compileall -q recorder replay
