quantloupe_add_suites(app_tests)
add_dependencies(app_tests quantloupe)
target_compile_definitions(app_tests PRIVATE QUANTLOUPE_PROGRAM="$<TARGET_FILE:quantloupe>")
