#!/bin/sh
# Installs kanphys and its locked dependencies into .venv, unless that is up to date.
# It prints only on stderr, so that `./run fit ... --json` stays pure JSON.
set -eu
cd "$(dirname "$0")/.."
exec >&2

wanted=$({ pwd; cat requirements.lock pyproject.toml; } | cksum)
[ "$wanted" = "$(cat .venv/installed 2>/dev/null)" ] && exit

python=${PYTHON:-python3}
if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
    echo "error: kanphys needs Python 3.11 or later. Name one, as in PYTHON=python3.12"
    exit 1
fi
echo "Installing kanphys into $PWD/.venv. This happens once and takes a few minutes."
"$python" -m venv .venv
.venv/bin/python -m pip install --quiet --quiet --requirement requirements.lock --editable .
# An editable install compiles no bytecode, which slows every run where Python may not write it.
.venv/bin/python -m compileall -q kanphys
echo "$wanted" > .venv/installed
