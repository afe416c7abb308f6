#!/usr/bin/env bash
# bench.sh [ARGS]: installs missing packages (PyTorch among them), builds, and runs the benchmarks.
set -euo pipefail
# shellcheck source=installer/common.sh
source "$(dirname "$(realpath "$0")")/common.sh"

install_packages "${cli_packages[@]}" "${gui_packages[@]}" time fortunes fortunes-min
configure -DQUANTLOUPE_GUI=ON -DQUANTLOUPE_TESTS=ON
compile quantloupe decode_driver window_driver
install_python bench
find_llama_cpp
PYTHONPATH=$root/tests:$root/resources exec "$venv/bin/python" -m bench "$@"
