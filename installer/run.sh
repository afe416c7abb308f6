#!/usr/bin/env bash
# run.sh [ARGS]: installs missing packages, builds, and runs `quantloupe ARGS`.
# With no ARGS it opens the demo: in the window, or in the terminal where there is no display.
set -euo pipefail
# shellcheck source=installer/common.sh
source "$(dirname "$(realpath "$0")")/common.sh"

if (($# == 0)); then
    if [[ -n ${DISPLAY:-}${WAYLAND_DISPLAY:-} ]]; then set -- gui demo; else set -- analyze demo; fi
fi

if [[ $1 == gui ]]; then
    # Without X11's compatibility layer, Qt needs its own Wayland plugin.
    [[ -z ${DISPLAY:-} && -n ${WAYLAND_DISPLAY:-} ]] && gui_packages+=(qt6-wayland)
    install_packages "${cli_packages[@]}" "${gui_packages[@]}"
    configure -DQUANTLOUPE_GUI=ON
    compile quantloupe quantloupe-gui
else
    build_command_line
fi
exec "$build/bin/quantloupe" "$@"
