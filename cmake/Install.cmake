include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/shellgraph)
install(TARGETS shellgraph EXPORT shellgraph-targets LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES include/petscshellgraph.h include/petscshellgraph.F90 DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT shellgraph-targets NAMESPACE shellgraph:: DESTINATION ${package_directory})

configure_file(cmake/shellgraph-config.cmake.in shellgraph-config.cmake @ONLY)
write_basic_package_version_file(shellgraph-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/FindPETSc.cmake ${PROJECT_BINARY_DIR}/shellgraph-config.cmake
              ${PROJECT_BINARY_DIR}/shellgraph-config-version.cmake DESTINATION ${package_directory})

file(RELATIVE_PATH PREFIX_FROM_PKGCONFIG /${CMAKE_INSTALL_LIBDIR}/pkgconfig /)
set(LIBDIR ${CMAKE_INSTALL_LIBDIR})
configure_file(cmake/shellgraph.pc.in shellgraph.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/shellgraph.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME shellgraph-${PROJECT_VERSION}-petsc${PETSC_VERSION})
  include(CPack)
endif()
