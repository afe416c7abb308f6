#!/usr/bin/env bash
# bench.sh [ARGS]: installs missing packages (PyTorch among them), builds, and runs the benchmarks.
set -euo pipefail
# shellcheck source=installer/common.sh
source "$(dirname "$(realpath "$0")")/common.sh"

build_command_line
install_packages time
install_python bench
PYTHONPATH=$root/tests exec "$venv/bin/python" -m bench "$@"
