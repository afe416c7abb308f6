# The real kernels and host pipeline, on a stand-in for the GPU. They are built with sanitizers wherever the
# compiler has them, since an overrun or a misaligned load would otherwise pass on a CPU. A float that does
# not fit its integer counts too: a GPU saturates it, and a CPU may not.
include(CheckLinkerFlag)
set(checks -fsanitize=address,undefined,float-cast-overflow)
check_linker_flag(CXX ${checks} QUANTLOUPE_HAS_SANITIZERS)
if(QUANTLOUPE_SANITIZE)
    set(checks "")
elseif(QUANTLOUPE_HAS_SANITIZERS)
    add_link_options(${checks})
    list(APPEND checks -fno-sanitize-recover=all -g1)
else()
    message(WARNING "This compiler has no sanitizers, so the CUDA kernels are tested without them.")
    set(checks "")
endif()

# A library of their own, so that its thread-local storage is their shared memory and nothing else.
add_library(quantloupe_shim_kernels SHARED shim/kernels.cu)
set_source_files_properties(shim/kernels.cu PROPERTIES LANGUAGE CXX)
target_include_directories(quantloupe_shim_kernels PRIVATE
    $<TARGET_PROPERTY:quantloupe_core,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_options(quantloupe_shim_kernels PRIVATE -O1 -fvisibility-inlines-hidden ${checks})

quantloupe_add_suites(gpu_tests quantloupe_shim_kernels)
set(pipeline batch.cpp gpu_backend.cpp planning.cpp)
list(TRANSFORM pipeline PREPEND ${PROJECT_SOURCE_DIR}/gpu/)
target_sources(gpu_tests PRIVATE ${pipeline} ${PROJECT_SOURCE_DIR}/gpu/cuda/facts.cpp
    ${PROJECT_SOURCE_DIR}/app/cli/part_option.cpp)
set_source_files_properties(${pipeline} shim/fake_gpu.cpp shim/fiber.cpp PROPERTIES
    COMPILE_OPTIONS "${checks}" SKIP_PRECOMPILE_HEADERS ON)

find_path(QUANTLOUPE_CUDA_HEADERS cuda_fp4.h PATHS ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES include)
if(QUANTLOUPE_CUDA_HEADERS)
    target_include_directories(gpu_tests SYSTEM PRIVATE ${QUANTLOUPE_CUDA_HEADERS})
endif()

# cuda_queue_test.cpp stands in for the runtime, so only its headers are used.
if(QUANTLOUPE_HAS_CUDA)
    target_sources(gpu_tests PRIVATE ${PROJECT_SOURCE_DIR}/gpu/cuda/accelerator.cpp)
    target_include_directories(gpu_tests SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
else()
    set_source_files_properties(cuda_queue_test.cpp PROPERTIES HEADER_FILE_ONLY ON SKIP_AUTOMOC ON)
    set_tests_properties(cuda_queue_test PROPERTIES DISABLED ON)
endif()
