find_package(CLI11 REQUIRED)
find_package(Threads REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(quantloupe ${sources})
quantloupe_warnings(quantloupe)
quantloupe_compile_by_folder(quantloupe)
target_link_libraries(quantloupe PRIVATE quantloupe::gpu CLI11::CLI11 Threads::Threads)

# Optimising CLI11 fully is slow. With -O0, the linker may take this file's std::string for everyone's.
set_source_files_properties(arguments.cpp PROPERTIES COMPILE_OPTIONS -O1)
