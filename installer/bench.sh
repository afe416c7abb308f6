#!/usr/bin/env bash
# bench.sh [ARGS]: installs missing packages (PyTorch among them), builds, and runs tests/bench/run.py ARGS.
set -euo pipefail
# shellcheck source=installer/common.sh
source "$(dirname "$(realpath "$0")")/common.sh"

build_command_line
install_packages time
install_python bench
exec "$venv/bin/python" "$root/tests/bench/run.py" "$@"
