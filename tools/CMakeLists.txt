include(GNUInstallDirs)
add_executable(shellgraph-check check.c)
shellgraph_configure(shellgraph-check)
target_link_libraries(shellgraph-check PRIVATE shellgraph::shellgraph)

add_library(shellgraph_loader MODULE loader.c)
target_compile_options(shellgraph_loader PRIVATE -Wall -Wextra $<$<BOOL:${SHELLGRAPH_WERROR}>:-Werror>)
target_link_libraries(shellgraph_loader PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(shellgraph_loader PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(shellgraph shellgraph_loader)
install(TARGETS shellgraph_loader DESTINATION ${CMAKE_INSTALL_LIBDIR})

set(LIBRARY_FROM_LAUNCHER .)
configure_file(shellgraph.sh ${PROJECT_BINARY_DIR}/shellgraph @ONLY)
file(RELATIVE_PATH LIBRARY_FROM_LAUNCHER ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
configure_file(shellgraph.sh shellgraph @ONLY)

set_target_properties(shellgraph-check PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
                      INSTALL_RPATH $ORIGIN/${LIBRARY_FROM_LAUNCHER} INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS shellgraph-check)
install(PROGRAMS ${CMAKE_CURRENT_BINARY_DIR}/shellgraph TYPE BIN)
