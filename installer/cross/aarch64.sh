# shellcheck shell=bash disable=SC2034,SC2154
# What cross.sh needs to know of 64-bit Arm Linux.

debian_architecture=arm64
program=$build/bin/quantloupe
programs=(quantloupe)
emulator=(qemu-aarch64 -L "$QUANTLOUPE_CROSS_ROOT")
settings=(-DQUANTLOUPE_GUI=OFF -DCMAKE_SKIP_RPATH=ON)

# They are unpacked and not installed, because Debian's HDF5 for Arm would remove this machine's.
install_libraries() {
    local stamp=$QUANTLOUPE_CROSS_ROOT/wanted.txt wanted=(libstdc++-12-dev qt6-base-dev "${library_packages[@]}")
    install_packages g++-aarch64-linux-gnu qemu-user
    [[ -f $stamp && $(<"$stamp") == "${wanted[*]}" ]] && return
    say "Unpacking Debian's libraries for Arm into $QUANTLOUPE_CROSS_ROOT"
    rm -rf "$QUANTLOUPE_CROSS_ROOT"
    unpack_packages "$QUANTLOUPE_CROSS_ROOT" "${wanted[@]}"
    echo "${wanted[*]}" >"$stamp"
}

# make_package SCRATCH NAME OUTPUT_FOLDER
make_package() {
    local name=$2-linux-aarch64 library package
    local folder=$1/$name
    local licences=$folder/share/doc/quantloupe/licences
    "$root/installer/bundle.sh" "$folder" "$program"
    add_manual "$folder/share/doc/quantloupe"
    mkdir "$licences"
    {
        printf '%s\n' "${compiled_in_packages[@]}"
        for library in "$folder"/{lib,glibc}/lib*.so*; do
            grep -lF "/${library##*/}" "$QUANTLOUPE_CROSS_ROOT"/packages/*.files
        done | sed 's|.*/||; s|\.files$||'
    } | sort -u | while read -r package; do
        cp "$QUANTLOUPE_CROSS_ROOT/usr/share/doc/$package/copyright" "$licences/$package.txt"
        cat "$QUANTLOUPE_CROSS_ROOT/packages/$package.source" >>"$licences/SOURCES"
    done
    add_common_licences "$licences"
    tar --create --gzip --owner=0 --group=0 --file "$3/$name.tar.gz" --directory "$1" "$name"
    echo "$3/$name.tar.gz"
}
