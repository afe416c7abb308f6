add_test(NAME install_test COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install_test.sh ${PROJECT_BINARY_DIR})
set(flags "")
if(QUANTLOUPE_SANITIZE)
    set(flags -fsanitize=${QUANTLOUPE_SANITIZE})
endif()
set_tests_properties(install_test PROPERTIES TIMEOUT 300 ENVIRONMENT
    "CMAKE=${CMAKE_COMMAND};CMAKE_GENERATOR=${CMAKE_GENERATOR};CXX=${CMAKE_CXX_COMPILER};CXXFLAGS=${flags}")

add_test(NAME exports_test COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/exports_test.sh $<TARGET_FILE:quantloupe_shared>)
