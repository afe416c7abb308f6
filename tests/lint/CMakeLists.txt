# The product needs no Python, so a machine without it shows this test as disabled.
find_package(Python3 3.10 COMPONENTS Interpreter)
add_test(NAME structure_lint_test COMMAND "${Python3_EXECUTABLE}" ${CMAKE_CURRENT_SOURCE_DIR}/structure_lint_test.py)
if(NOT Python3_FOUND)
    set_tests_properties(structure_lint_test PROPERTIES DISABLED ON)
endif()
