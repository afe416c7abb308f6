find_package(CLI11 REQUIRED)
find_package(Threads REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(quantloupe ${sources})
quantloupe_warnings(quantloupe)
quantloupe_compile_by_folder(quantloupe)
target_link_libraries(quantloupe PRIVATE quantloupe::gpu CLI11::CLI11 Threads::Threads)

# Optimising CLI11 takes the compiler longer than it could ever save.
set_source_files_properties(arguments.cpp PROPERTIES COMPILE_OPTIONS -O0)
