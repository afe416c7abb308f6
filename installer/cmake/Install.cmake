# What `cmake --install` installs. Each component is a Debian package.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(resources ${PROJECT_SOURCE_DIR}/resources)
set(data ${CMAKE_INSTALL_DATADIR})

# A library path that CMake is to rewrite at installation ends in a colon, which stands for the working folder:
# a model's folder could then supply a library.
set(final_library_path BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
set_target_properties(quantloupe quantloupe_shared PROPERTIES ${final_library_path})

install(TARGETS quantloupe COMPONENT cli)
install(PROGRAMS ${resources}/collect_importance.py DESTINATION ${data}/quantloupe COMPONENT cli)
install(DIRECTORY ${resources}/schemas DESTINATION ${data}/quantloupe COMPONENT cli OPTIONAL)
install(FILES README.md CHANGELOG.md TYPE DOC COMPONENT cli)
install(DIRECTORY docs TYPE DOC COMPONENT cli)

# Installs what `quantloupe --generate KIND` prints.
function(quantloupe_generate kind name destination)
    set(output ${PROJECT_BINARY_DIR}/generated/${name})
    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/generated)
    add_custom_command(OUTPUT ${output} COMMAND quantloupe --generate ${kind} > ${output} DEPENDS quantloupe)
    add_custom_target(quantloupe_${kind} ALL DEPENDS ${output})
    install(FILES ${output} DESTINATION ${destination} COMPONENT cli)
endfunction()
quantloupe_generate(man quantloupe.1 ${CMAKE_INSTALL_MANDIR}/man1)
quantloupe_generate(bash quantloupe ${data}/bash-completion/completions)
quantloupe_generate(fish quantloupe.fish ${data}/fish/vendor_completions.d)
# Debian's zsh looks in one of these under /usr, and every other zsh in the other.
quantloupe_generate(zsh _quantloupe ${data}/zsh/site-functions)
install(FILES ${PROJECT_BINARY_DIR}/generated/_quantloupe DESTINATION ${data}/zsh/vendor-completions COMPONENT cli)

if(QUANTLOUPE_GUI)
    set_target_properties(quantloupe-gui PROPERTIES ${final_library_path})
    install(TARGETS quantloupe-gui COMPONENT gui)
    install(FILES ${resources}/quantloupe.desktop DESTINATION ${data}/applications COMPONENT gui)
    install(FILES ${resources}/icons/quantloupe.svg DESTINATION ${data}/icons/hicolor/scalable/apps COMPONENT gui)
endif()

# Source stays compatible for ever; binaries do within a minor version, as structs may grow.
set(QUANTLOUPE_SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
set(symbols ${CMAKE_CURRENT_LIST_DIR}/symbols.map)
set_target_properties(quantloupe_shared PROPERTIES
    OUTPUT_NAME quantloupe EXPORT_NAME core LINKER_LANGUAGE CXX LINK_DEPENDS ${symbols}
    VERSION ${PROJECT_VERSION} SOVERSION ${QUANTLOUPE_SOVERSION})
target_compile_features(quantloupe_shared INTERFACE cxx_std_20)
target_link_options(quantloupe_shared PRIVATE
    LINKER:--as-needed LINKER:-Bsymbolic-functions LINKER:--version-script=${symbols})

# The one library holds the CUDA backend too, which lies idle until addCudaDevices().
add_library(quantloupe_shared_gpu INTERFACE)
set_target_properties(quantloupe_shared_gpu PROPERTIES EXPORT_NAME gpu)
target_link_libraries(quantloupe_shared_gpu INTERFACE quantloupe_shared)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/quantloupe)
install(TARGETS quantloupe_shared quantloupe_shared_gpu EXPORT quantloupe
    LIBRARY COMPONENT library NAMELINK_COMPONENT dev
    INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT quantloupe NAMESPACE quantloupe:: FILE quantloupeTargets.cmake DESTINATION ${package} COMPONENT dev)
write_basic_package_version_file(generated/quantloupeConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/quantloupeConfig.cmake
    ${PROJECT_BINARY_DIR}/generated/quantloupeConfigVersion.cmake DESTINATION ${package} COMPONENT dev)
install(DIRECTORY core/include/ gpu/include/ TYPE INCLUDE COMPONENT dev)
install(DIRECTORY ${resources}/example DESTINATION ${data}/quantloupe COMPONENT dev)
