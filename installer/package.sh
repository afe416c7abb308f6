#!/usr/bin/env bash
# Builds the Debian packages, a tarball of the command line, and the Python wheel, into build/packages.
set -euo pipefail
# shellcheck source=installer/common.sh
source "$(dirname "$(realpath "$0")")/common.sh"

usage="usage: ${0##*/} [--no-gui | --wheel]
  --no-gui  leave out the desktop package, and so Qt
  --wheel   build only the Python wheel"
gui=ON
only_wheel=false
case $* in
'') ;;
--no-gui) gui=OFF ;;
--wheel) gui=OFF only_wheel=true ;;
-h | --help) echo "$usage" && exit 0 ;;
*) echo "$usage" >&2 && exit 2 ;;
esac
command -v dpkg-query >/dev/null || fail "This takes a Debian system. Elsewhere, use cmake --install, or bundle.sh."

needed=("${cli_packages[@]}" "${packaging_packages[@]}")
targets=(quantloupe_python)
$only_wheel || targets+=(quantloupe_{shared,man,bash,zsh,fish})
components="cli;library;dev"
if [[ $gui == ON ]]; then
    needed+=("${gui_packages[@]}")
    targets+=(quantloupe-gui)
    components+=";gui"
fi
install_packages "${needed[@]}"
if [[ $gui == ON ]] || ! is_configured; then configure -DQUANTLOUPE_GUI=$gui; fi
compile "${targets[@]}"

# add_licences_of_libraries FOLDER NAME...: the same, for the packages that hold these shared libraries.
add_licences_of_libraries() {
    local libraries=("${@:2}") owners packages
    owners=$(dpkg-query --search "${libraries[@]/#/*/lib/$(g++ -print-multiarch)/}" | sed 's/: .*//' | sort -u)
    mapfile -t packages <<<"$owners"
    add_licences "$1" "${packages[@]}"
}

# make_wheel WORK_FOLDER: adds the built engine to a wheel of the Python files, and then the libraries it needs.
make_wheel() (
    mkdir "$1" && cd "$1"
    PATH=$venv/bin:$PATH
    python -m pip wheel --quiet --disable-pip-version-check --no-deps --no-build-isolation --wheel-dir bare \
        --config-settings wheel.cmake=false --config-settings wheel.platlib=true "$root"
    python -m wheel unpack --dest bare bare/*.whl
    cmake --install "$build" --component python --strip --prefix bare/quantloupe-*/
    python -m wheel pack bare/quantloupe-*/
    python -m auditwheel repair --wheel-dir repaired ./*.whl
    python -m wheel unpack --dest repaired repaired/*.whl

    local contents=(repaired/quantloupe-*/) information=(repaired/quantloupe-*/*.dist-info) bundled
    cp -r "$compiled_in" "${information[0]}/licenses"
    # auditwheel puts a hash into each library's name.
    mapfile -t bundled < <(find "${contents[0]}/quantloupe.libs" -type f -printf '%f\n' | sed -E 's/-[0-9a-f]{8}\././')
    add_licences_of_libraries "${information[0]}/licenses" "${bundled[@]}"
    python -m wheel pack --dest-dir "$scratch" "${contents[0]}"
)

# publish FILE...: moves them into the output folder, and prints their paths.
publish() {
    local package
    mkdir -p "$output"
    for package; do
        mv "$package" "$output"
        echo "$output/${package##*/}"
    done
}

umask 022
compiled_in=$build/generated/licences
rm -rf "$compiled_in"
add_licences "$compiled_in" "${compiled_in_packages[@]}"
if grep -q '^CUDA_cudart_static_LIBRARY:' "$build/CMakeCache.txt"; then
    echo "The CUDA runtime is NVIDIA's, under the CUDA Toolkit's licence agreement: https://docs.nvidia.com/cuda/eula/" \
        >"$compiled_in/cuda-runtime.txt"
fi

output=$build/packages
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
install_python package
make_wheel "$scratch/wheel" >&2
publish "$scratch"/*.whl
if $only_wheel; then exit 0; fi

cpack --config "$build/CPackConfig.cmake" -B "$scratch" -D CPACK_COMPONENTS_ALL="$components" >&2

version=$("$build/bin/quantloupe" --version)
name=quantloupe-${version##* }-linux-$(uname -m)
cmake --install "$build" --component cli --prefix "$scratch/prefix" >/dev/null
"$root/installer/bundle.sh" "$scratch/$name" "$scratch/prefix/bin/quantloupe"
mv "$scratch/prefix/share" "$scratch/$name"
bundled=("$scratch/$name"/{lib,glibc}/lib*.so*)
add_licences_of_libraries "$scratch/$name/share/doc/quantloupe/licences" "${bundled[@]##*/}"
tar --create --gzip --owner=0 --group=0 --file "$scratch/$name.tar.gz" --directory "$scratch" "$name"
publish "$scratch"/*.deb "$scratch/$name.tar.gz"
