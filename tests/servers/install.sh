#!/usr/bin/env bash
# Installs third-party servers into .peers/: the three that CI tests, or with `all` the six.
set -euo pipefail
cd "$(dirname "$0")/../.."
source tests/interop/venv.sh

peer_env .venv/bin/python time mcp-server-time==2026.10.19 mcp==2.4.1
peer_env .venv/bin/python sqlite mcp-server-sqlite==2025.4.25 mcp==1.30.0
peer_env .venv/bin/python excel excel-mcp-server==2.2.2
[[ ${1-} == all ]] || exit 0

peer_env .venv/bin/python motherduck mcp-server-motherduck==1.1.0
peer_env .venv/bin/python markitdown markitdown-mcp==0.0.1a8
# dbhub needs Node 22, which tests/interop/install.sh links into .peers/bin.
[[ -d .peers/dbhub/node_modules/@bytebase/dbhub ]] ||
    PATH=$PWD/.peers/bin:$PATH npm install --prefix .peers/dbhub --omit=optional \
        --no-package-lock --ignore-scripts --no-audit --no-fund --loglevel=error @bytebase/dbhub@2.1.0
