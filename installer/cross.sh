#!/usr/bin/env bash
# Builds for Windows or Arm on x86-64 Debian, and runs the result under Wine or QEMU.
set -euo pipefail
# shellcheck source=installer/common.sh
source "$(dirname "$(realpath "$0")")/common.sh"

usage="usage: ${0##*/} windows|aarch64 [run ARGS... | test | package]
  (nothing)  build the command line into build/PLATFORM, and for Windows the window too
  run        run the command line with ARGS; for Windows, \`run gui\` opens the window
  test       run the core's suites, and compare the program with this machine's build
  package    make a zip for Windows or a tarball for Arm, in build/packages
Libraries are kept in $cache/cross. The first build for Windows compiles Qt, which takes long."

platform=${1:-}
action=${2:-build}
case $platform/$action/$# in
-h/* | --help/*) echo "$usage" && exit 0 ;;
windows/run/* | aarch64/run/*) ;;
windows/build/1 | aarch64/build/1 | windows/test/2 | aarch64/test/2 | windows/package/2 | aarch64/package/2) ;;
*) echo "$usage" >&2 && exit 2 ;;
esac
[[ $(dpkg --print-architecture 2>/dev/null) == amd64 ]] || fail "This takes Debian on x86-64."

native_build=$build
build=$native_build/$platform
work=$cache/cross/$platform
toolchain=$root/installer/cmake/$platform.cmake
export QUANTLOUPE_CROSS_ROOT=$work/root

# shellcheck source=installer/cross/debian.sh
source "$root/installer/cross/debian.sh"
# Each platform defines $program, $programs, $emulator, $settings, install_libraries and make_package.
# shellcheck source=installer/cross/windows.sh
source "$root/installer/cross/$platform.sh"

# The same pages as the Linux packages have.
add_manual() {
    mkdir -p "$1"
    cp -r "$root"/{README.md,CHANGELOG.md,docs} "$1"
}

install_packages cmake ninja-build ccache pkgconf dpkg-dev qt6-base-dev
install_libraries
configure -DCMAKE_TOOLCHAIN_FILE="$toolchain" -DQUANTLOUPE_CUDA=OFF -DQUANTLOUPE_TESTS=ON "${settings[@]}"

case $action in
build)
    compile "${programs[@]}"
    ;;
run)
    if [[ ${3:-} == gui || $* == *.pdf* ]]; then compile "${programs[@]}"; else compile quantloupe; fi
    exec "${emulator[@]}" "$program" "${@:3}"
    ;;
test)
    compile
    status=0
    run_suites || status=1
    (unset QUANTLOUPE_CROSS_ROOT && build=$native_build && build_command_line)
    install_python interop
    QUANTLOUPE_BINARY=$native_build/bin/quantloupe QUANTLOUPE_CROSS_COMMAND=$(printf '%q ' "${emulator[@]}" "$program") \
        "$venv/bin/python" -m pytest "$root/tests/cross" || status=1
    exit $status
    ;;
package)
    compile "${programs[@]}"
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    umask 022
    mkdir -p "$native_build/packages"
    version=$("${emulator[@]}" "$program" --version)
    make_package "$scratch" "quantloupe-${version##* }" "$native_build/packages"
    ;;
esac
