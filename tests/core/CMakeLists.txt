quantloupe_add_suites(core_tests)

find_package(HDF5 REQUIRED COMPONENTS C)
list(TRANSFORM HDF5_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE hdf5_includes)
set_source_files_properties(containers/hdf5_test.cpp PROPERTIES
    COMPILE_OPTIONS "${hdf5_includes}" SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(results/finding_code_test.cpp PROPERTIES
    COMPILE_DEFINITIONS QUANTLOUPE_SOURCE="${PROJECT_SOURCE_DIR}")
