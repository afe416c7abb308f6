# Qt's targets are visible only in a folder that finds them.
find_package(Qt6 REQUIRED COMPONENTS Widgets)

add_executable(quantloupe-gui main.cpp)
quantloupe_warnings(quantloupe-gui)
target_link_libraries(quantloupe-gui PRIVATE quantloupe::ui quantloupe::gpu)

include(GNUInstallDirs)
install(TARGETS quantloupe-gui)
install(FILES ${PROJECT_SOURCE_DIR}/resources/quantloupe.desktop
    DESTINATION ${CMAKE_INSTALL_DATADIR}/applications)
install(FILES ${PROJECT_SOURCE_DIR}/resources/icons/quantloupe.svg
    DESTINATION ${CMAKE_INSTALL_DATADIR}/icons/hicolor/scalable/apps)
