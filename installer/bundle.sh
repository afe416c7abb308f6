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

# cross.sh gives the folder with the libraries of a program for Arm.
arm_root=${QUANTLOUPE_CROSS_ROOT:-}
if [[ -z $arm_root ]]; then
    list_libraries() { ldd "$1"; }
    curl=$(g++ -print-file-name=libcurl.so.4) strip=strip
else
    list_libraries() {
        qemu-aarch64 -L "$arm_root" "$arm_root/lib/ld-linux-aarch64.so.1" --list "$1" |
            sed -E "s#$arm_root/#/#g; s#([[:space:]])/#\\1$arm_root/#g"
    }
    curl=$arm_root/usr/lib/aarch64-linux-gnu/libcurl.so.4 strip=aarch64-linux-gnu-strip
fi

# The program loads libcurl only for hf://, so it is not among the program's own libraries.
libraries=$(list_libraries "$program" && echo "libcurl.so.4 => $curl" && list_libraries "$curl")
[[ $libraries != *"not found"* ]] || fail "$program lacks a library here: $libraries"
mkdir -p "$folder/lib" "$folder/glibc"
install --strip --strip-program="$strip" "$program" "$folder/lib/quantloupe"
while read -r name arrow path; do
    if [[ $name == /*/ld* ]]; then
        cp --dereference "$name" "$folder/glibc/ld.so"
    elif [[ $name =~ ^lib(c|m|dl|rt|pthread|resolv)\.so ]]; then
        # A GPU's driver needs these too, and all must be of one version.
        cp --dereference "${path%/*}"/lib{c.so.6,m.so.6,dl.so.2,rt.so.1,pthread.so.0,resolv.so.2} "$folder/glibc"
    elif [[ $arrow == '=>' ]]; then
        cp --dereference "${path% (*}" "$folder/lib/$name"
    fi
done <<<"$libraries"
# Patterns need this locale to match UTF-8 by characters. A C library reads only locales of its own age.
ctype=/usr/lib/locale/C.utf8/LC_CTYPE
[[ ! -f $ctype ]] || install -D --mode=644 "$ctype" "$folder/glibc/C.utf8/LC_CTYPE"
[[ -n $arm_root ]] || cp "$root/installer/gpu_check.py" "$root/tests/bench/torch_baseline.py" "$folder"

cat >"$folder/quantloupe" <<'END'
#!/bin/sh
here=$(dirname "$(readlink -f "$0")")
export LD_LIBRARY_PATH="$here/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
# The machine's own C library goes first, as a GPU's driver is made for it. Ours serves if that is too old.
if "$here/lib/quantloupe" --version >/dev/null 2>&1; then
    exec "$here/lib/quantloupe" "$@"
fi
LOCPATH=$here/glibc exec "$here/glibc/ld.so" --library-path "$here/glibc:$LD_LIBRARY_PATH" "$here/lib/quantloupe" "$@"
END
chmod +x "$folder/quantloupe"
say "Wrote $folder ($(du -sh "$folder" | cut -f1))."
