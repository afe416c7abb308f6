file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(quantloupe_gpu STATIC ${sources} cuda/devices.cpp cuda/facts.cpp)
add_library(quantloupe::gpu ALIAS quantloupe_gpu)
quantloupe_warnings(quantloupe_gpu)
target_include_directories(quantloupe_gpu PUBLIC include)
target_link_libraries(quantloupe_gpu PUBLIC quantloupe::core)
target_sources(quantloupe_shared PRIVATE $<TARGET_OBJECTS:quantloupe_gpu>)

if(NOT QUANTLOUPE_HAS_CUDA)
    target_sources(quantloupe_gpu PRIVATE cuda/no_toolkit.cpp)
    return()
endif()

target_sources(quantloupe_gpu PRIVATE cuda/accelerator.cpp cuda/launch.cu cuda/probe.cpp)
target_link_libraries(quantloupe_gpu PRIVATE CUDA::cudart_static)
target_link_libraries(quantloupe_shared PRIVATE CUDA::cudart_static)

# Codes must be the CPU's: no fused multiply-add, true division, and subnormals kept.
set(flags --fmad=false --prec-div=true --ftz=false --expt-relaxed-constexpr
    -Xptxas=--warn-on-spills,--warn-on-local-memory-usage)
if(QUANTLOUPE_WERROR)
    list(APPEND flags --Werror=all-warnings)
endif()
target_compile_options(quantloupe_gpu PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${flags}>")
