# shellcheck shell=bash disable=SC2154
# Builds the libraries for Windows from Debian's sources, into $QUANTLOUPE_CROSS_ROOT.

# build_library NAME: runs recipe_NAME on the source package, unless that recipe has run before.
build_library() {
    local recipe=recipe_${1//-/_} stamp=$QUANTLOUPE_CROSS_ROOT/recipes/$1 log=$work/$1.log
    local source=$work/source/$1 objects=$work/objects/$1
    declare -f "$recipe" | cmp -s - "$stamp" && return
    say "Building $1 for Windows; see $log"
    unpack_source "$1"
    rm -rf "$objects"
    mkdir -p "$objects" "${stamp%/*}"
    # In the background, because a failing command would not end a subshell whose status is being tested.
    (cd "$objects" && "$recipe") >"$log" 2>&1 </dev/null &
    wait $! || fail "Could not build $1 for Windows: $(tail -20 "$log")"
    install -D --mode=644 "$source/debian/copyright" "$QUANTLOUPE_CROSS_ROOT/licences/$1.txt"
    echo "$1: apt-get source $1=$(dpkg-parsechangelog --file "$source/debian/changelog" --show-field Version)" \
        >"$QUANTLOUPE_CROSS_ROOT/licences/$1.source"
    declare -f "$recipe" >"$stamp"
    rm -rf "$source" "$objects" "$log"
}

# build_with_cmake [-DNAME=VALUE...]: a static library, unless a setting says otherwise.
build_with_cmake() {
    cmake -G Ninja -S "$source" --toolchain "$toolchain" -DCMAKE_BUILD_TYPE=Release -DBUILD_SHARED_LIBS=OFF \
        -DBUILD_TESTING=OFF -DCMAKE_INSTALL_PREFIX="$QUANTLOUPE_CROSS_ROOT" "$@"
    cmake --build . --parallel "$jobs" --target install
}

recipe_fmtlib() {
    build_with_cmake -DFMT_{TEST,DOC}=OFF
}

recipe_highway() {
    build_with_cmake -DHWY_ENABLE_{CONTRIB,EXAMPLES,TESTS}=OFF
}

recipe_utf8proc() {
    build_with_cmake
}

recipe_pcre2() {
    build_with_cmake -DPCRE2_SUPPORT_JIT=ON -DPCRE2_BUILD_{PCRE2GREP,TESTS}=OFF
}

recipe_libzip() {
    build_with_cmake -DBUILD_{TOOLS,REGRESS,EXAMPLES,DOC}=OFF -DENABLE_{BZIP2,LZMA,ZSTD,OPENSSL,WINDOWS_CRYPTO}=OFF
}

# Wine runs the two programs that HDF5 builds to describe the processor's types.
recipe_hdf5() {
    # It takes a system with unistd.h to have this header too.
    sed -i '/<sys\/wait.h>/d' "$source/src/H5private.h"
    build_with_cmake -DHDF5_BUILD_{TOOLS,UTILS,EXAMPLES,HL_LIB,CPP_LIB}=OFF -DHDF5_ENABLE_Z_LIB_SUPPORT=ON \
        -DHDF5_ENABLE_SZIP_SUPPORT=OFF -DCMAKE_C_FLAGS_RELEASE='-O1 -DNDEBUG -w'
}

# Only its hashes are used.
recipe_openssl() {
    "$source/Configure" mingw64 --cross-compile-prefix=x86_64-w64-mingw32- CC=gcc-posix -O1 \
        --prefix="$QUANTLOUPE_CROSS_ROOT" --libdir=lib no-{shared,module,tests,autoload-config,dso,engine,legacy} \
        no-{sock,ssl,tls,dtls,ec,dh,dsa,cms,cmp,ct,ocsp,srp,ts,comp,aria,bf,camellia,cast,des,idea,rc2,rc4,seed} \
        no-{sm2,sm3,sm4,whirlpool,rmd160,mdc2,md4,blake2,siphash,chacha,poly1305,ocb,siv,scrypt}
    make --jobs "$jobs" build_generated
    make --jobs "$jobs" libcrypto.a
    cp libcrypto.a "$QUANTLOUPE_CROSS_ROOT/lib"
    cp -r "$source/include/openssl" include/openssl "$QUANTLOUPE_CROSS_ROOT/include"
}

# With Schannel it trusts the certificates that Windows trusts.
recipe_curl() {
    build_with_cmake -DBUILD_SHARED_LIBS=ON -DBUILD_CURL_EXE=OFF -DHTTP_ONLY=ON -DCURL_USE_SCHANNEL=ON \
        -DCURL_USE_{OPENSSL,LIBPSL,LIBSSH2}=OFF -DUSE_LIBIDN2=OFF -DENABLE_UNICODE=ON -DENABLE_MANUAL=OFF
}

# Debian's source lacks the headers for drawing tablets. The other features are left out to save time.
recipe_qt6_base() {
    # These use a font engine that is built only with Direct2D.
    sed -i 's/QT_CONFIG(directwrite3\?)$/& \&\& QT_CONFIG(direct2d)/' \
        "$source"/src/{printsupport/platform/windows/qprintengine_win,plugins/platforms/windows/qwindowsintegration}.cpp
    build_with_cmake -DBUILD_SHARED_LIBS=ON -DQT_BUILD_{EXAMPLES,TESTS}=OFF -DINPUT_opengl=no \
        -DFEATURE_optimize_size=ON -DFEATURE_{tabletevent,pkg_config,dbus,network,sql,xml,concurrent,vulkan}=OFF \
        -DFEATURE_{jpeg,gif,ico,direct2d,direct2d1_1,graphicsview,mdiarea,wizard,textodfwriter,style_windowsvista}=OFF
}

recipe_qcustomplot() {
    build_with_cmake -DBUILD_SHARED_LIBS=ON -DUSE_QT_VERSION=6 -DCMAKE_CXX_FLAGS_RELEASE="-O1 -DNDEBUG"
}
