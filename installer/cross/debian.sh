# shellcheck shell=bash disable=SC2154
# Fetches Debian's sources, and its packages for another processor. The system's own apt is left as it is.

# private_apt ARGUMENT...: apt-get for $debian_architecture, with its state in $work/apt.
private_apt() {
    local state=$work/apt
    local options=(-qq -o "APT::Architecture=$debian_architecture" -o "APT::Architectures=$debian_architecture"
        -o "Dir::State=$state" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state"
        -o "Dir::Etc::SourceList=$state/sources.list" -o Dir::Etc::SourceParts=/dev/null
        -o "APT::Sandbox::User=$(id -un)")
    if [[ ! -v has_updated_apt ]]; then
        mkdir -p "$state"/{lists,archives}/partial
        touch "$state/status"
        # shellcheck disable=SC2016
        apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE)' 'Component: main' |
            grep -E " $(debian_release)(-security|-updates)?\$" | sort -u |
            sed -E 's/.*/deb & main\ndeb-src & main/' >"$state/sources.list"
        apt-get "${options[@]}" update >&2
        has_updated_apt=true
    fi
    apt-get "${options[@]}" "$@" >&2 </dev/null
}

debian_release() {
    sed -n 's/^VERSION_CODENAME=//p' /etc/os-release
}

# unpack_source NAME: puts the source package, with Debian's patches, into $work/source/NAME.
unpack_source() {
    local download=$work/download/$1 versions version
    rm -rf "$download" "$work/source/$1"
    mkdir -p "$download" "$work/source"
    pushd "$download" >/dev/null || return
    # A mirror may list the newest version before it has its files.
    private_apt check
    versions=$(/usr/lib/apt/apt-helper cat-file "$work"/apt/lists/*_Sources* |
        awk -v name="$1" '/^Package:/ { wanted = $2 == name } wanted && /^Version:/ { print $2 }' | sort -ruV)
    for version in $versions; do
        private_apt source --only-source --download-only "$1=$version" && break
        rm -f ./*
    done
    popd >/dev/null || return
    compgen -G "$download/*.dsc" >/dev/null || fail "Could not fetch Debian's source of $1."
    dpkg-source --no-check --no-copy --extract "$download"/*.dsc "$work/source/$1" >/dev/null
    rm -rf "$download"
}

# unpack_packages FOLDER NAME...: unpacks the packages and all that they depend on, and runs none of their scripts.
# FOLDER/packages then says which files each has, and where its source is.
unpack_packages() {
    local package name link
    private_apt install --yes --download-only --no-install-recommends "${@:2}"
    mkdir -p "$1/packages"
    for package in "$work"/apt/archives/*.deb; do
        name=$(dpkg-deb --field "$package" Package)
        dpkg-deb --vextract "$package" "$1" >"$1/packages/$name.files"
        # shellcheck disable=SC2016
        dpkg-deb --show --showformat='${Package}: apt-get source ${source:Package}=${source:Version}\n' \
            "$package" >"$1/packages/$name.source"
        rm "$package"
    done
    # An absolute link would lead to this machine's own file.
    find "$1" -type l -lname '/*' -print0 | while read -rd '' link; do
        ln --symbolic --relative --force --no-dereference "$1$(readlink "$link")" "$link"
    done
}
