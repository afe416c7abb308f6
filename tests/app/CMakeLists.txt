quantloupe_add_suites(app_tests)
add_dependencies(app_tests quantloupe)
target_compile_definitions(app_tests PRIVATE QUANTLOUPE_PROGRAM="$<TARGET_FILE:quantloupe>")
set_source_files_properties(device_commands_test.cpp PROPERTIES
    COMPILE_DEFINITIONS QUANTLOUPE_INSTALLER="${PROJECT_SOURCE_DIR}/installer")
