quantloupe_add_suites(app_tests)
add_dependencies(app_tests quantloupe)
target_compile_definitions(app_tests PRIVATE QUANTLOUPE_PROGRAM="$<TARGET_FILE:quantloupe>")
set_source_files_properties(device_commands_test.cpp PROPERTIES
    COMPILE_DEFINITIONS QUANTLOUPE_INSTALLER="${PROJECT_SOURCE_DIR}/installer")

add_library(signal_at_change MODULE ../support/preload/signal_at_change.cpp)
target_link_libraries(signal_at_change PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(app_tests signal_at_change)
set_source_files_properties(batch_test.cpp gguf_output_test.cpp long_writes_test.cpp PROPERTIES
    COMPILE_DEFINITIONS QUANTLOUPE_SIGNAL_AT_CHANGE="$<TARGET_FILE:signal_at_change>")
