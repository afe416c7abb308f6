# A project of its own, as it needs clang and only the parsers. installer/fuzz.sh builds and runs it.
cmake_minimum_required(VERSION 3.25)
project(quantloupe_fuzz LANGUAGES C CXX)

find_package(fmt REQUIRED)
find_package(HDF5 REQUIRED COMPONENTS C)
find_package(hwy REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)
pkg_check_modules(text REQUIRED IMPORTED_TARGET libpcre2-8 libutf8proc)

cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../..)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS
    ${root}/core/base/*.cpp ${root}/core/formats/*.cpp ${root}/core/containers/*.cpp ${root}/core/model/*.cpp
    ${root}/core/layouts/*.cpp ${root}/core/platform/*.cpp ${root}/core/tokens/*.cpp)
list(FILTER sources EXCLUDE REGEX "/(version|tokenizer|gguf_tokenizer|tokenizer_for_gguf|token_windows)\\.cpp$")
add_executable(fuzz targets.cpp ${sources} ${root}/core/results/statistics.cpp ${root}/core/compute/reference.cpp
    ${root}/core/compute/scale_search.cpp)
# Highway includes the file once for each target, which a unity build cannot do.
set_source_files_properties(${root}/core/formats/blocks/block_search.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

set(sanitizers -fsanitize=fuzzer,address,undefined,float-cast-overflow -fno-sanitize-recover=all)
set_target_properties(fuzz PROPERTIES CXX_STANDARD 20 UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 12)
target_compile_options(fuzz PRIVATE ${sanitizers} -O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS)
target_link_options(fuzz PRIVATE ${sanitizers})
target_include_directories(fuzz PRIVATE ${root} ${root}/core/include)
target_link_libraries(fuzz PRIVATE fmt::fmt HDF5::HDF5 hwy::hwy PkgConfig::libzip PkgConfig::text ZLIB::ZLIB)
