# Qt's targets are visible only in a folder that finds them.
find_package(Qt6 REQUIRED COMPONENTS Widgets)

add_executable(quantloupe-gui main.cpp)
quantloupe_warnings(quantloupe-gui)
target_link_libraries(quantloupe-gui PRIVATE quantloupe::ui quantloupe::gpu)
