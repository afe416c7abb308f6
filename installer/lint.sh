#!/usr/bin/env bash
# lint.sh [PATH...]: installs the linters, and runs them on these files and folders, or on everything.
set -euo pipefail
# shellcheck source=installer/common.sh
source "$(dirname "$(realpath "$0")")/common.sh"

install_packages "${cli_packages[@]}" "${gui_packages[@]}" "${lint_packages[@]}"
install_python lint
configure -DQUANTLOUPE_GUI=ON -DQUANTLOUPE_TESTS=ON

listing=$(realpath --canonicalize-existing -- "${@:-$root}")
mapfile -t paths <<<"$listing"
cd "$root"
listing=$(git ls-files --cached --others --exclude-standard -- "${paths[@]}")
files=()
while read -r file; do
    [[ ! -f $file ]] || files+=("$file")
done <<<"$listing"
((${#files[@]})) || fail "There is nothing to lint there."

failed=()
# lint NAME REGEX COMMAND...: runs the command on the files that match, if there are any.
lint() {
    local chosen
    mapfile -t chosen < <(printf '%s\n' "${files[@]}" | grep -P "$2")
    ((${#chosen[@]})) || return 0
    say "$1 (${#chosen[@]})"
    "${@:3}" "${chosen[@]}" || failed+=("$1")
}

lint clang-format '\.(cpp|h|cu|cuh)$' clang-format-19 --dry-run --Werror
lint structure '^(core|gpu|ui|app)/' "$venv/bin/python" installer/check_structure.py
lint shellcheck '\.sh$|^\.ci/run$' shellcheck --external-sources
lint ruff '\.py$' "$venv/bin/ruff" check --quiet --force-exclude
lint ruff-format '\.py$' "$venv/bin/ruff" format --quiet --force-exclude --diff
lint mypy '^(?!tests/).*\.py$' "$venv/bin/mypy" --no-error-summary
lint clang-tidy '\.(cpp|h)$' "$venv/bin/python" installer/tidy.py --build "$build" --cache "$cache/tidy"

((${#failed[@]} == 0)) || fail "Failed: ${failed[*]}"
say "Clean."
