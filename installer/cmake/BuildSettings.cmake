set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
    set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE_PROGRAM})
endif()

# A fused multiply-add rounds once where the schemes round twice, which would change codes.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off>)

if(MINGW)
    enable_language(RC)
    # GCC does not align the stack for AVX on Windows. And a unity file has more sections than COFF allows.
    add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wa,-muse-unaligned-vector-move,-mbig-obj>)
    add_compile_definitions(_WIN32_WINNT=0x0A00)
endif()

if(QUANTLOUPE_SANITIZE)
    set(sanitize -fsanitize=${QUANTLOUPE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${sanitize}>")
    add_link_options(-fsanitize=${QUANTLOUPE_SANITIZE})
endif()

# Warnings for the product's own source.
function(quantloupe_warnings target)
    set(flags -Wall -Wextra -Wpedantic -Wshadow -Wnon-virtual-dtor -Wno-missing-field-initializers)
    if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
        list(APPEND flags -Wno-restrict) # GCC 12 sees overlaps in std::string's operator+.
    endif()
    if(QUANTLOUPE_WERROR)
        list(APPEND flags -Werror)
    endif()
    target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${flags}>")
endfunction()

# Parsing library headers is most of a compiler's work, so a folder's sources are compiled a dozen at a time.
function(quantloupe_compile_by_folder target)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
    get_target_property(sources ${target} SOURCES)
    foreach(source IN LISTS sources)
        cmake_path(GET source PARENT_PATH folder)
        cmake_path(GET folder FILENAME folder)
        list(APPEND seen_in_${folder} ${source})
        list(LENGTH seen_in_${folder} count)
        math(EXPR dozen "(${count} - 1) / 12")
        set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder}_${dozen})
    endforeach()
endfunction()
