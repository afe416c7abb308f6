find_package(Qt6 REQUIRED COMPONENTS Widgets)

# Run by bench_window.py, and not by CTest.
add_executable(window_driver window_driver.cpp)
set_target_properties(window_driver PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_link_libraries(window_driver PRIVATE quantloupe::ui Qt6::Test)

# Run by bench_layouts.py.
add_executable(decode_driver decode_driver.cpp)
set_target_properties(decode_driver PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_link_libraries(decode_driver PRIVATE quantloupe::core)
