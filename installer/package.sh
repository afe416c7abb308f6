#!/usr/bin/env bash
# Builds the Debian packages, and a tarball of the command line, into build/packages.
set -euo pipefail
# shellcheck source=installer/common.sh
source "$(dirname "$(realpath "$0")")/common.sh"

usage="usage: ${0##*/} [--no-gui]
  --no-gui  leave out the desktop package, and so Qt"
gui=ON
case $* in
'') ;;
--no-gui) gui=OFF ;;
-h | --help) echo "$usage" && exit 0 ;;
*) echo "$usage" >&2 && exit 2 ;;
esac
command -v dpkg-query >/dev/null || fail "This takes a Debian system. Elsewhere, use cmake --install, or bundle.sh."

needed=("${cli_packages[@]}" "${packaging_packages[@]}")
targets=(quantloupe_{shared,man,bash,zsh,fish})
components="cli;library;dev"
if [[ $gui == ON ]]; then
    needed+=("${gui_packages[@]}")
    targets+=(quantloupe-gui)
    components+=";gui"
fi
install_packages "${needed[@]}"
if [[ $gui == ON ]] || ! is_configured; then configure -DQUANTLOUPE_GUI=$gui; fi
compile "${targets[@]}"

# add_licences FOLDER PACKAGE...: each one's terms, the texts that they refer to, and where its source is.
add_licences() {
    local folder=$1 package text
    mkdir -p "$folder"
    for package in "${@:2}"; do
        cp "/usr/share/doc/${package%:*}/copyright" "$folder/${package%:*}.txt"
        dpkg-query --show --showformat='${Package}: apt-get source ${source:Package}=${source:Version}\n' "$package"
    done >>"$folder/SOURCES"
    for text in /usr/share/common-licenses/*; do
        if grep -qwF "common-licenses/${text##*/}" "$folder"/*.txt; then cp "$text" "$folder"; fi
    done
}

umask 022
compiled_in=$build/generated/licences
rm -rf "$compiled_in"
add_licences "$compiled_in" libcli11-dev libfmt-dev libhdf5-dev libhwy-dev nlohmann-json3-dev
if grep -q '^CUDA_cudart_static_LIBRARY:' "$build/CMakeCache.txt"; then
    echo "The CUDA runtime is NVIDIA's, under the CUDA Toolkit's licence agreement: https://docs.nvidia.com/cuda/eula/" \
        >"$compiled_in/cuda-runtime.txt"
fi

output=$build/packages
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cpack --config "$build/CPackConfig.cmake" -B "$scratch" -D CPACK_COMPONENTS_ALL="$components" >&2

version=$("$build/bin/quantloupe" --version)
name=quantloupe-${version##* }-linux-$(uname -m)
cmake --install "$build" --component cli --prefix "$scratch/prefix" >/dev/null
"$root/installer/bundle.sh" "$scratch/$name" "$scratch/prefix/bin/quantloupe"
mv "$scratch/prefix/share" "$scratch/$name"
bundled=()
for library in "$scratch/$name"/{lib,glibc}/lib*.so*; do
    bundled+=("*/lib/$(g++ -print-multiarch)/${library##*/}")
done
owners=$(dpkg-query --search "${bundled[@]}" | sed 's/: .*//' | sort -u)
mapfile -t bundled <<<"$owners"
add_licences "$scratch/$name/share/doc/quantloupe/licences" "${bundled[@]}"
tar --create --gzip --owner=0 --group=0 --file "$scratch/$name.tar.gz" --directory "$scratch" "$name"

mkdir -p "$output"
for package in "$scratch"/*.deb "$scratch/$name.tar.gz"; do
    mv "$package" "$output"
    echo "$output/${package##*/}"
done
