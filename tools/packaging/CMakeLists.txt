include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/ringcheck)

# So that the installed copy loads the OpenBLAS that it was built with, and not the system's default.
set_target_properties(ringcheck ringcheck_library PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS ringcheck)
install(TARGETS ringcheck_library EXPORT ringcheck INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES ../library/ringcheck.h TYPE INCLUDE)
install(PROGRAMS ../plot TYPE BIN RENAME ringcheck-plot)
install(DIRECTORY ../ringcheck_plot DESTINATION share/ringcheck PATTERN __pycache__ EXCLUDE)
install(FILES ../../README.md TYPE DOC)
install(DIRECTORY ../../docs TYPE DOC)

install(EXPORT ringcheck NAMESPACE ringcheck:: FILE ringcheck-config.cmake DESTINATION ${package_dir})
write_basic_package_version_file(ringcheck-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/ringcheck-config-version.cmake DESTINATION ${package_dir})

# Paths start from the file's own folder, so that a tarball works wherever it is unpacked.
file(RELATIVE_PATH headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(ringcheck.pc.in ringcheck.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/ringcheck.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT ringcheck CACHE STRING "The Maintainer of the .deb")
set(CPACK_PACKAGE_DESCRIPTION
    "An fp64 reference, a judge for other implementations, and a CUDA/NCCL ring.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_STRIP_FILES ON)
include(CPack)

if(BUILD_TESTING AND NOT RINGCHECK_SANITIZE)
  add_test(NAME packaging.installed
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tests/installed.sh ${PROJECT_BINARY_DIR})
endif()
