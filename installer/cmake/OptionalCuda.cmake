# Enables CUDA, and sets QUANTLOUPE_HAS_CUDA, if it is wanted and a toolkit here can compile C++20.
set(QUANTLOUPE_HAS_CUDA OFF)
if(NOT QUANTLOUPE_CUDA)
    return()
endif()

find_program(QUANTLOUPE_NVCC NAMES ${CMAKE_CUDA_COMPILER} $ENV{CUDACXX} nvcc
    PATHS ENV CUDA_PATH /usr/local/cuda /opt/cuda PATH_SUFFIXES bin)
if(NOT QUANTLOUPE_NVCC)
    message(STATUS "Building without CUDA: nvcc was not found")
    return()
endif()
if(NOT CMAKE_CUDA_HOST_COMPILER)
    set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER})
endif()

# A toolkit before 12.0, or one that rejects the host compiler, would make enable_language() end the run.
if(NOT QUANTLOUPE_NVCC_WORKS STREQUAL "${QUANTLOUPE_NVCC} ${CMAKE_CUDA_HOST_COMPILER}")
    set(trial ${PROJECT_BINARY_DIR}/CMakeFiles/cuda20.cu)
    file(WRITE ${trial} "#include <bit>\n__global__ void trial(int* out) { *out = std::bit_cast<int>(1.0F); }\n")
    execute_process(
        COMMAND ${QUANTLOUPE_NVCC} -ccbin ${CMAKE_CUDA_HOST_COMPILER} -std=c++20 --expt-relaxed-constexpr
            -ptx ${trial} -o ${trial}.ptx
        RESULT_VARIABLE failed OUTPUT_QUIET ERROR_VARIABLE complaint)
    if(failed)
        message(WARNING "Building without CUDA: ${QUANTLOUPE_NVCC} cannot compile C++20.\n${complaint}")
        return()
    endif()
    set(QUANTLOUPE_NVCC_WORKS "${QUANTLOUPE_NVCC} ${CMAKE_CUDA_HOST_COMPILER}" CACHE INTERNAL "")
endif()

if(NOT CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    execute_process(COMMAND ${QUANTLOUPE_NVCC} --list-gpu-code OUTPUT_VARIABLE known)
    # PTX runs on its own architecture and later ones, so the oldest covers the most.
    set(CMAKE_CUDA_ARCHITECTURES 75)
    foreach(architecture 80 86 89 90 100 120)
        if(known MATCHES "sm_${architecture}\n")
            list(APPEND CMAKE_CUDA_ARCHITECTURES ${architecture}-real)
        endif()
    endforeach()
endif()

set(CMAKE_CUDA_COMPILER ${QUANTLOUPE_NVCC})
set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
enable_language(CUDA)
find_package(CUDAToolkit REQUIRED)

# CMake 3.25.0 and 3.25.1 do not know nvcc's flag.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA_STANDARD 20)
if(NOT CMAKE_CUDA_COMPILER_LAUNCHER)
    set(CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
endif()
set(QUANTLOUPE_HAS_CUDA ON)
