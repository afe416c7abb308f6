#!/usr/bin/env bash
# Gathers the built command line, its libraries and the GPU check into a folder that runs on another machine.
set -euo pipefail
# shellcheck source=installer/common.sh
source "$(dirname "$(realpath "$0")")/common.sh"

usage="usage: ${0##*/} FOLDER [PROGRAM]    (PROGRAM is build/bin/quantloupe by default)"
case ${1:-} in
-h | --help) echo "$usage" && exit 0 ;;
'' | -*) echo "$usage" >&2 && exit 2 ;;
esac
folder=$1
program=${2:-$build/bin/quantloupe}
[[ -x $program ]] || fail "There is no $program; installer/run.sh --version builds it."
[[ ! -e $folder || -z $(ls -A "$folder") ]] || fail "$folder is not empty."

libraries=$(ldd "$program")
[[ $libraries != *"not found"* ]] || fail "$program lacks a library here: $libraries"
mkdir -p "$folder/lib"
install --strip "$program" "$folder/lib/quantloupe"
while read -r name arrow path; do
    # The GPU's driver is loaded against the other machine's C library, so that one must be ours too.
    [[ $arrow == '=>' && ! $name =~ ^lib(c|m|dl|rt|pthread)\.so ]] || continue
    cp --dereference "${path% (*}" "$folder/lib/$name"
done <<<"$libraries"
cp "$root/installer/gpu_check.py" "$root/tests/bench/torch_baseline.py" "$folder"

cat >"$folder/quantloupe" <<'END'
#!/bin/sh
lib=$(dirname "$(readlink -f "$0")")/lib
LD_LIBRARY_PATH=$lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} exec "$lib/quantloupe" "$@"
END
chmod +x "$folder/quantloupe"
say "Wrote $folder ($(du -sh "$folder" | cut -f1)). It runs with $(getconf GNU_LIBC_VERSION) or later."
