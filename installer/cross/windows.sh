# shellcheck shell=bash disable=SC2034,SC2154
# What cross.sh needs to know of 64-bit Windows.

# shellcheck source=installer/cross/windows_libraries.sh
source "$root/installer/cross/windows_libraries.sh"

debian_architecture=amd64
program=$build/bin/quantloupe.exe
programs=(quantloupe quantloupe-gui)
emulator=(wine)
settings=(-DQUANTLOUPE_GUI=ON)

mingw=/usr/x86_64-w64-mingw32
# Set by install_libraries.
dll_folders=()
export WINEPREFIX=$work/wine WINEDEBUG=${WINEDEBUG:--all} WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe='
# Wine takes the encoding of file names from the locale.
export LC_ALL=C.UTF-8
# Or Qt Test would print to a debugger. Wine passes on a variable for Qt only under this prefix.
export WINEQT_FORCE_STDERR_LOGGING=1

install_libraries() {
    local name headers=(libcli11-dev libprotozero-dev nlohmann-json3-dev)
    install_packages g++-mingw-w64-x86-64-posix libz-mingw-w64-dev wine wine64 make perl xz-utils zip librsvg2-bin \
        fonts-liberation poppler-utils xvfb xauth "${headers[@]}"
    mkdir -p "$QUANTLOUPE_CROSS_ROOT"/{include,share/cmake}
    # Wine's services would otherwise start with the first test, and keep its output open.
    mkdir -p "$WINEPREFIX"
    wineserver --persistent=60 &>/dev/null || true
    wine cmd /c exit &>/dev/null </dev/null
    dll_folders=("$QUANTLOUPE_CROSS_ROOT/bin" "$mingw/lib"
        "$(dirname "$(x86_64-w64-mingw32-g++-posix -print-file-name=libstdc++-6.dll)")")
    WINEPATH=$(IFS=';' && echo "${dll_folders[*]}")
    export WINEPATH

    # These are only headers, and the same for every platform.
    cp -rpu /usr/include/{CLI,nlohmann,protozero} "$QUANTLOUPE_CROSS_ROOT/include"
    cp -rpu /usr/share/cmake/{CLI11,nlohmann_json} "$QUANTLOUPE_CROSS_ROOT/share/cmake"
    for name in fmtlib highway utf8proc pcre2 libzip hdf5 openssl curl qt6-base qcustomplot; do
        build_library "$name"
    done
    # The program loads this one only from its own folder.
    mkdir -p "$build/bin"
    cp -pu "$QUANTLOUPE_CROSS_ROOT/bin/libcurl.dll" "$build/bin"
}

# add_dlls FOLDER FILE...: copies in the libraries that these need, and those that they need, but for Windows' own.
add_dlls() {
    local name folder
    for name in $(x86_64-w64-mingw32-objdump --private-headers "${@:2}" | sed -n 's/.*DLL Name: //p' | sort -u); do
        for folder in "${dll_folders[@]}"; do
            if [[ -f $folder/$name && ! -f $1/$name ]]; then
                cp "$folder/$name" "$1"
                add_dlls "$1" "$1/$name"
            fi
        done
    done
}

# make_package SCRATCH NAME OUTPUT_FOLDER
make_package() {
    local name=$2-windows-x64
    local folder=$1/$name
    mkdir -p "$folder/platforms"
    cp "$build"/bin/*.{exe,dll} "$folder"
    cp "$QUANTLOUPE_CROSS_ROOT/plugins/platforms/qwindows.dll" "$folder/platforms"
    # Qt would otherwise also load plugins from the folder that it was built into.
    printf '[Paths]\r\nPlugins = .\r\n' >"$folder/qt.conf"
    add_dlls "$folder" "$folder"/*.{exe,dll} "$folder"/platforms/*.dll
    x86_64-w64-mingw32-strip "$folder"/*.{exe,dll} "$folder"/platforms/*.dll

    add_manual "$folder"
    add_licences "$folder/licences" libcli11-dev libprotozero-dev nlohmann-json3-dev libz-mingw-w64 mingw-w64-common \
        gcc-mingw-w64-base
    cp "$QUANTLOUPE_CROSS_ROOT"/licences/*.txt "$folder/licences"
    cat "$QUANTLOUPE_CROSS_ROOT"/licences/*.source >>"$folder/licences/SOURCES"
    add_common_licences "$folder/licences"
    rm -f "$3/$name.zip"
    (cd "$1" && zip --quiet --recurse-paths "$3/$name.zip" "$name")
    echo "$3/$name.zip"
}
