find_package(Qt6 REQUIRED COMPONENTS Test)

set(QUANTLOUPE_FIXTURES ${PROJECT_SOURCE_DIR}/../shared/fixtures CACHE PATH
    "Reference checkpoints; the tests that need them skip where this folder is absent")

file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(quantloupe_test_support STATIC ${support})
target_link_libraries(quantloupe_test_support PUBLIC quantloupe::core Qt6::Test)
quantloupe_compile_by_folder(quantloupe_test_support)
# GCC takes the sources that a unity file includes for headers, and warns of their unnamed namespaces.
target_compile_options(quantloupe_test_support PUBLIC -O1 $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)

set(suite_seconds 300)
if(CMAKE_CROSSCOMPILING)
    set(suite_seconds 3000)
endif()

# One executable for a folder, and one CTest test for each NAME_test.cpp under it.
function(quantloupe_add_suites target)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
    add_executable(${target} ${sources})
    set_target_properties(${target} PROPERTIES
        AUTOMOC ON RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests
        AUTOGEN_TARGET_DEPENDS "${sources}") # Or moc misses a suite that is added to a built tree.
    target_link_libraries(${target} PRIVATE quantloupe_test_support ${ARGN})
    quantloupe_compile_by_folder(${target})
    target_precompile_headers(${target} PRIVATE <QTest> <QTemporaryDir> <nlohmann/json.hpp>)
    # Qt Test has a time limit of its own, in milliseconds.
    set(environment QT_QPA_PLATFORM=offscreen QUANTLOUPE_FIXTURES=${QUANTLOUPE_FIXTURES}
        QTEST_FUNCTION_TIMEOUT=${suite_seconds}000)
    list(FILTER sources INCLUDE REGEX "_test\\.cpp$")
    foreach(source IN LISTS sources)
        cmake_path(GET source STEM suite)
        add_test(NAME ${suite} COMMAND ${target} ${suite})
        set_tests_properties(${suite} PROPERTIES TIMEOUT ${suite_seconds}
            ENVIRONMENT "${environment}")
    endforeach()
endfunction()

add_subdirectory(core)
# The other tests start programs, which an emulator would have to run. tests/cross has their counterparts.
if(CMAKE_CROSSCOMPILING)
    return()
endif()
add_subdirectory(app)
add_subdirectory(gpu)
add_subdirectory(install)
add_subdirectory(lint)
if(QUANTLOUPE_GUI)
    add_subdirectory(ui)
    add_subdirectory(bench)
endif()

# Run by the tests in interop/.
foreach(driver logits_driver tokens_driver)
    add_executable(${driver} interop/${driver}.cpp)
    set_target_properties(${driver} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    target_link_libraries(${driver} PRIVATE quantloupe::core)
endforeach()
