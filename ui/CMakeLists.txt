find_package(Qt6 REQUIRED COMPONENTS Widgets PrintSupport)
find_package(QCustomPlotQt6 REQUIRED)
find_package(Threads REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(quantloupe_ui STATIC ${sources})
add_library(quantloupe::ui ALIAS quantloupe_ui)
quantloupe_warnings(quantloupe_ui)
target_link_libraries(quantloupe_ui
    PUBLIC quantloupe::core Qt6::Widgets
    PRIVATE Qt6::PrintSupport QCustomPlotQt6::QCustomPlotQt6 Threads::Threads)
set_target_properties(quantloupe_ui PROPERTIES AUTOMOC ON)
quantloupe_compile_by_folder(quantloupe_ui)

set(resources ${PROJECT_SOURCE_DIR}/resources)
file(GLOB icons CONFIGURE_DEPENDS ${resources}/icons/*.svg)
qt_add_resources(quantloupe_ui look PREFIX / BASE ${resources} FILES ${resources}/style.qss)
if(WIN32)
    # The Qt for Windows has no SVG module, so each icon becomes a PNG, in its own size and three larger ones.
    # They keep their names, as Qt tells a format by the content.
    find_program(RSVG_CONVERT rsvg-convert REQUIRED)
    set(resources ${CMAKE_CURRENT_BINARY_DIR})
    set(drawings ${icons})
    set(icons "")
    file(MAKE_DIRECTORY ${resources}/icons)
    foreach(drawing IN LISTS drawings)
        cmake_path(GET drawing STEM name)
        foreach(zoom 1 2 3 4)
            string(REPLACE "@1x" "" icon ${resources}/icons/${name}@${zoom}x.svg)
            add_custom_command(OUTPUT ${icon} DEPENDS ${drawing}
                COMMAND ${RSVG_CONVERT} --format png --zoom ${zoom} --output ${icon} ${drawing})
            list(APPEND icons ${icon})
        endforeach()
    endforeach()
endif()
qt_add_resources(quantloupe_ui icons PREFIX / BASE ${resources} FILES ${icons})

# Help > Manual reads these.
file(GLOB manual CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*.md ${PROJECT_SOURCE_DIR}/docs/images/*.png)
qt_add_resources(quantloupe_ui manual PREFIX / BASE ${PROJECT_SOURCE_DIR}
    FILES ${manual} ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md)
