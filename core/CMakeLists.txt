# Only for its headers: hub/curl_library.cpp loads the library when it is needed.
find_path(CURL_INCLUDE_DIR curl/curl.h REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
find_package(fmt REQUIRED)
find_package(HDF5 REQUIRED COMPONENTS C)
find_package(hwy REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(PkgConfig REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET GLOBAL libzip)
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET GLOBAL libpcre2-8)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET GLOBAL libutf8proc)

# Debian's shared HDF5 loads curl and TLS at every start. Where there is a static one it goes first, and
# --as-needed then drops those. It is not made for shared libraries, so only programs get it.
list(GET HDF5_C_LIBRARIES 0 shared_hdf5)
cmake_path(REPLACE_EXTENSION shared_hdf5 .a OUTPUT_VARIABLE static_hdf5)
if(NOT EXISTS ${static_hdf5})
    set(static_hdf5 "")
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
# Each subfolder of platform/ implements its headers for one family of systems.
string(TOLOWER "${CMAKE_SYSTEM_NAME}" system)
if(UNIX)
    set(system posix)
endif()
list(FILTER sources EXCLUDE REGEX "/core/platform/[^/]+/[^/]+$")
file(GLOB system_sources CONFIGURE_DEPENDS platform/${system}/*.cpp)
add_library(quantloupe_core STATIC ${sources} ${system_sources})
add_library(quantloupe::core ALIAS quantloupe_core)
quantloupe_warnings(quantloupe_core)
quantloupe_compile_by_folder(quantloupe_core)
target_include_directories(quantloupe_core PUBLIC ${PROJECT_SOURCE_DIR} include)
target_include_directories(quantloupe_core SYSTEM PRIVATE ${CURL_INCLUDE_DIR} ${PROTOZERO_INCLUDE_DIR})
target_link_libraries(quantloupe_core
    PUBLIC fmt::fmt nlohmann_json::nlohmann_json
    PRIVATE $<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:${static_hdf5}>
        HDF5::HDF5 PkgConfig::libzip ZLIB::ZLIB PkgConfig::pcre2 PkgConfig::utf8proc
        hwy::hwy OpenMP::OpenMP_CXX OpenSSL::Crypto ${CMAKE_DL_LIBS})
if(WIN32)
    target_compile_definitions(quantloupe_core PRIVATE PCRE2_STATIC UTF8PROC_STATIC ZIP_STATIC)
    target_sources(quantloupe_core INTERFACE ${PROJECT_SOURCE_DIR}/resources/windows/program.rc)
else()
    target_link_options(quantloupe_core INTERFACE LINKER:--as-needed)
endif()
set_source_files_properties(base/version.cpp PROPERTIES
    COMPILE_DEFINITIONS QUANTLOUPE_VERSION="${PROJECT_VERSION}")

# The installed library: the same objects, behind a face that needs none of these packages' headers.
add_library(quantloupe_shared SHARED $<TARGET_OBJECTS:quantloupe_core>)
set_target_properties(quantloupe_shared PROPERTIES EXCLUDE_FROM_ALL ${CMAKE_CROSSCOMPILING})
get_target_property(libraries quantloupe_core LINK_LIBRARIES)
target_link_libraries(quantloupe_shared PRIVATE ${libraries})

# Unoptimised vector code is 70 times slower, so debug builds optimise it too.
# Highway includes the file once for each target, which a unity build cannot do.
file(GLOB vector_sources CONFIGURE_DEPENDS compute/simd/*.cpp)
set_source_files_properties(${vector_sources} formats/block_codec.cpp formats/blocks/block_search.cpp
    PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math" SKIP_UNITY_BUILD_INCLUSION ON)
# Every 64-bit Arm CPU has NEON. Highway's choice at run time would also ask for the crypto extension.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
    set_source_files_properties(${vector_sources} formats/blocks/block_search.cpp
        PROPERTIES COMPILE_DEFINITIONS TOOLCHAIN_MISS_SYS_AUXV_H)
endif()

# Compiles a template in which @NAME@ stands for the file NAME of a folder in resources/.
function(quantloupe_embed template folder)
    foreach(name IN LISTS ARGN)
        file(READ ${PROJECT_SOURCE_DIR}/resources/${folder}/${name} ${name})
        set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/resources/${folder}/${name})
    endforeach()
    cmake_path(GET template STEM LAST_ONLY source)
    configure_file(${template} ${source} @ONLY)
    target_sources(quantloupe_core PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${source})
endfunction()
quantloupe_embed(report/html_resources.cpp.in report report.html report.css page.js tables.js passage.js plots.js)
quantloupe_embed(tokens/built_in_text.cpp.in text calibration.txt evaluation.txt)
