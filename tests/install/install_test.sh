#!/usr/bin/env bash
# install_test.sh BUILD: installs, moves the installation, and uses it as a stranger would.
set -euo pipefail
trap 'echo "FAIL: line $LINENO: $BASH_COMMAND" >&2' ERR
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
prefix="$scratch/moved prefix"
"$CMAKE" --install "$1" --prefix "$scratch/prefix" >/dev/null
mv "$scratch/prefix" "$prefix"
cd "$scratch"
PATH=$prefix/bin:$PATH

# The example, in a project that knows only C++, gives the command line's figure.
"$CMAKE" -S "$prefix/share/quantloupe/example" -B example -DCMAKE_PREFIX_PATH="$prefix"
"$CMAKE" --build example
expected=$(quantloupe analyze demo --scheme nvfp4 --json | tr -d ' \n' | grep -oP '"totals":.*?"sqnr_db":\K[0-9.]+')
example/worst_tensors demo nvfp4 | grep -F "nvfp4: $(LC_ALL=C printf %.2f "$expected") dB"
# An Error crosses the library's border.
status=0
example/worst_tensors absent.safetensors || status=$?
((status == 3))

# No program takes a library from the working folder, which may be a stranger's model.
mkdir model
echo "not a library" >model/libstdc++.so.6
for program in "$1"/bin/quantloupe{,-gui} "$prefix"/bin/*; do
    [[ ! -e $program ]] || QT_QPA_PLATFORM=offscreen env --chdir=model "$program" --version
done

# The headers need nothing that is not installed.
if grep -rh '#include' "$prefix/include" | grep -vE '<(quantloupe/\w+\.h|\w+)>'; then false; fi
# Each compiles alone, under strict warnings.
for header in "$prefix"/include/quantloupe/*.h; do
    "$CXX" -std=c++20 -fsyntax-only -Wall -Wextra -Wconversion -Werror -I"$prefix/include" -x c++ - \
        <<<"#include <quantloupe/${header##*/}>"
done

# completions WORD...: what bash offers for the last word.
completions() {
    COMP_WORDS=(quantloupe "$@")
    COMP_CWORD=$#
    _quantloupe quantloupe "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
    echo "${COMPREPLY[*]}"
}
# shellcheck disable=SC1091
source "$prefix/share/bash-completion/completions/quantloupe"
[[ $(completions an) == analyze ]]
[[ $(completions analyze demo --scheme fp8,nv) == fp8,nvfp4 ]]
[[ $(completions check --fail-on = w) == warning ]]

# Every option of every command's help is in the man page and in each completion.
manual=$(sed 's/\\f[BIR]//g; s/\\-/-/g' "$prefix/share/man/man1/quantloupe.1")
checked=0
for command in $(quantloupe --help | sed -n '/^Commands:/,/^$/s/^  \(\w*\).*/\1/p' | grep -vx gui); do
    section=$(sed -n "/^\.SS $command\$/,/^\.S[SH]/p" <<<"$manual")
    for option in $(quantloupe "$command" --help | grep -oP '^  (-\w,)?\K--[\w-]+' | grep -vx -- --help); do
        grep -qE -- "^(-\w, )?$option( |\$)" <<<"$section"
        [[ " $(completions "$command" --) " == *" $option "* ]]
        grep -qE -- "\*$option=?\[" "$prefix/share/zsh/site-functions/_quantloupe"
        grep -qF -- "$command' -l ${option#--} " "$prefix/share/fish/vendor_completions.d/quantloupe.fish"
        checked=$((checked + 1))
    done
done
((checked > 50))
