#!/usr/bin/env bash
# Installs missing packages, builds everything, and runs the tests.
set -euo pipefail
# shellcheck source=installer/common.sh
source "$(dirname "$(realpath "$0")")/common.sh"

usage="usage: ${0##*/} [--interop] [-DNAME=VALUE...]
  --interop     also test against other tools and real models (downloads 4 GB of packages and 1 GB of weights)
  -DNAME=VALUE  a CMake setting, such as -DQUANTLOUPE_SANITIZE=address,undefined"

interop=false
settings=(-DQUANTLOUPE_GUI=ON -DQUANTLOUPE_TESTS=ON)
for argument; do
    case $argument in
    --interop) interop=true ;;
    -D*=*) settings+=("$argument") ;;
    -h | --help) echo "$usage" && exit 0 ;;
    *) echo "$usage" >&2 && exit 2 ;;
    esac
done

install_packages "${cli_packages[@]}" "${gui_packages[@]}"
if $interop; then
    install_packages "${interop_packages[@]}"
fi
configure "${settings[@]}"
compile

status=0
run_suites || status=1

if $interop; then
    install_python interop
    install_vllm
    find_llama_cpp
    "$venv/bin/python" -m pytest "$root/tests/interop" || status=1
fi
exit $status
