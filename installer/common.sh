# shellcheck shell=bash disable=SC2034
# What the scripts in this folder share. Everything here prints to stderr.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
build=${QUANTLOUPE_BUILD:-$root/build}
cache=${XDG_CACHE_HOME:-${HOME:-$build}/.cache}/quantloupe
venv=${QUANTLOUPE_VENV:-$cache/venv}

compiled_in_packages=(libcli11-dev libfmt-dev libhdf5-dev libhwy-dev libprotozero-dev nlohmann-json3-dev)
library_packages=("${compiled_in_packages[@]}" libcurl4-openssl-dev libpcre2-dev libssl-dev libutf8proc-dev
    libzip-dev zlib1g-dev)
cli_packages=(g++ cmake ninja-build ccache pkgconf "${library_packages[@]}")
gui_packages=(qt6-base-dev qt6-qpa-plugins qt6-svg-dev libgl-dev libqcustomplot-dev fonts-dejavu-core fonts-inter)
python_packages=(python3 python3-venv ca-certificates)
packaging_packages=(dpkg-dev file)
interop_packages=(chromium openmpi-bin poppler-utils)
lint_packages=(git clang-format-19 clang-tidy-19 libomp-19-dev g++-mingw-w64-x86-64-posix shellcheck)

say() {
    echo "${0##*/}: $*" >&2
}

fail() {
    say "$@"
    exit 1
}

is_configured() {
    [[ -f $build/build.ninja || -f $build/Makefile ]]
}

# install_packages NAME...: installs those that are missing.
install_packages() {
    if ! command -v apt-get >/dev/null; then
        is_configured || say "This system has no apt. Install its equivalents of these Debian packages: $*"
        return
    fi
    local installed package missing=() as_root=(env DEBIAN_FRONTEND=noninteractive)
    installed=$(dpkg-query --show --showformat='${db:Status-Status} ${Package}\n' "$@" 2>/dev/null) || true
    for package; do
        grep -qxF "installed $package" <<<"$installed" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ((EUID != 0)); then
        command -v sudo >/dev/null || fail "There is no sudo here. As root, run: apt-get install ${missing[*]}"
        as_root=(sudo "${as_root[@]}")
    fi
    say "Installing ${missing[*]}"
    # One unreachable third-party repository fails the update, and need not stop the installation.
    "${as_root[@]}" apt-get -qq update >&2 </dev/null || true
    "${as_root[@]}" apt-get -qy --no-install-recommends install "${missing[@]}" >&2 </dev/null ||
        fail "Could not install: ${missing[*]}"
}

# configure [-DNAME=VALUE...]: runs CMake, unless the build folder has these settings already.
configure() {
    local setting settings="" current=false
    if is_configured; then
        current=true
        settings=$(sed 's/:[A-Z]*=/=/' "$build/CMakeCache.txt")
    fi
    for setting; do
        grep -qxF -- "${setting#-D}" <<<"$settings" || current=false
    done
    $current || CMAKE_GENERATOR=Ninja cmake -S "$root" -B "$build" --log-level=WARNING "$@" >&2
}

jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}

# compile [TARGET...]: all of them by default.
compile() {
    cmake --build "$build" --parallel "$jobs" --target "${@:-all}" >&2 </dev/null
}

run_suites() {
    local status=0 skipped
    ctest --test-dir "$build" --parallel "$(nproc)" --output-on-failure --no-tests=error || status=1
    # CTest counts a suite as passed whatever it skips.
    if skipped=$(grep -a '^SKIP' "$build/Testing/Temporary/LastTest.log"); then
        printf '\nSkipped within those suites (%d):\n%s\n\n' "$(wc -l <<<"$skipped")" "$skipped"
    fi
    return $status
}

build_command_line() {
    install_packages "${cli_packages[@]}"
    is_configured || configure -DQUANTLOUPE_GUI=OFF
    compile quantloupe
}

# install_python NAME: puts requirements/NAME.txt into the virtual environment, once.
install_python() {
    local wanted=$root/installer/requirements/$1.txt stamp=$venv/quantloupe-$1.txt
    install_packages "${python_packages[@]}"
    if ! "$venv/bin/python" -c 'import pip' 2>/dev/null; then
        python3 -m venv "$venv" >&2
        rm -f "$venv"/quantloupe-*.txt
    fi
    cmp -s "$wanted" "$stamp" && return
    say "Installing the Python packages of ${wanted#"$root"/} into $venv"
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --requirement "$wanted" >&2
    cp "$wanted" "$stamp"
}

# Puts vLLM's Python files into a folder of their own, once. Without them, their tests skip.
install_vllm() {
    local wanted=$root/installer/requirements/vllm.txt folder=$cache/vllm
    cmp -s "$wanted" "$folder/quantloupe-vllm.txt" && return
    say "Installing vLLM's loader into $folder"
    rm -rf "$folder"
    if ! "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --no-deps --no-compile \
        --only-binary vllm --target "$folder" --requirement "$wanted" >&2; then
        say "Could not install vLLM."
        return
    fi
    # Its kernels are built for another PyTorch, and the tests run none.
    find "$folder/vllm" -name '*.so' -delete
    cp "$wanted" "$folder/quantloupe-vllm.txt"
}

# Puts llama.cpp's programs on the PATH, from conda-forge if need be. Without them, their tests skip.
find_llama_cpp() {
    PATH=$PATH:$cache/llama.cpp/bin
    command -v llama-quantize >/dev/null && return
    if command -v micromamba >/dev/null; then
        say "Installing llama.cpp into $cache/llama.cpp"
        micromamba create --quiet --yes --prefix "$cache/llama.cpp" --channel conda-forge 'llama.cpp=*=cpu*' >&2
    else
        say "There is no llama-quantize, nor micromamba to install it with."
    fi
}

# add_common_licences FOLDER: the texts that the copyright files in it refer to.
add_common_licences() {
    local text
    for text in /usr/share/common-licenses/*; do
        if grep -qwF "common-licenses/${text##*/}" "$1"/*.txt; then cp "$text" "$1"; fi
    done
}

# add_licences FOLDER PACKAGE...: the terms of these installed packages, and where their source is.
add_licences() {
    local folder=$1 package
    mkdir -p "$folder"
    for package in "${@:2}"; do
        cp "/usr/share/doc/${package%:*}/copyright" "$folder/${package%:*}.txt"
        dpkg-query --show --showformat='${Package}: apt-get source ${source:Package}=${source:Version}\n' "$package"
    done >>"$folder/SOURCES"
    add_common_licences "$folder"
}
