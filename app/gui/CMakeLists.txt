# Qt's targets are visible only in a folder that finds them.
find_package(Qt6 REQUIRED COMPONENTS Widgets)

add_executable(quantloupe-gui WIN32 main.cpp)
# MinGW starts a desktop program at main() by itself.
set_target_properties(quantloupe-gui PROPERTIES qt_no_entrypoint ON)
quantloupe_warnings(quantloupe-gui)
target_link_libraries(quantloupe-gui PRIVATE quantloupe::ui quantloupe::gpu)
