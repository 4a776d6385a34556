file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS *.cpp *.cu)
# A cuda folder holds what exists only with CUDA: in the runtime with nvcc, and in the PETSc layer if PETSc has it too.
if(NOT SHELLGRAPH_HAVE_CUDA)
  list(FILTER core_sources EXCLUDE REGEX "/runtime/cuda/[^/]*$")
endif()
set(petsc_sources ${core_sources})
set(in_petsc_layer "/src/petsc/[a-z]+/(cuda/)?[^/]*$")
list(FILTER core_sources EXCLUDE REGEX ${in_petsc_layer})
list(FILTER petsc_sources INCLUDE REGEX ${in_petsc_layer})
if(NOT SHELLGRAPH_CAPTURES_CALLBACKS)
  list(FILTER petsc_sources EXCLUDE REGEX "/cuda/[^/]*$")
endif()

# Everything below the PETSc layer, which the unit tests link directly.
add_library(shellgraph_core STATIC ${core_sources})
add_library(shellgraph SHARED ${petsc_sources})
add_library(shellgraph::shellgraph ALIAS shellgraph)
shellgraph_configure(shellgraph_core)
shellgraph_configure(shellgraph)
shellgraph_group_by_folder(shellgraph_core ${core_sources})
shellgraph_group_by_folder(shellgraph ${petsc_sources})
set_target_properties(shellgraph shellgraph_core PROPERTIES CXX_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden
                                                            INSTALL_RPATH_USE_LINK_PATH ON)
find_package(Threads REQUIRED)
target_link_libraries(shellgraph_core PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(shellgraph_core PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(shellgraph PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(shellgraph PUBLIC shellgraph::petsc PRIVATE shellgraph_core rt)
if(SHELLGRAPH_CAPTURES_CALLBACKS)
  target_link_libraries(shellgraph PRIVATE CUDA::cusparse)
endif()

# PETSc keeps pointers into the library after it has closed it, so it is never unloaded.
target_link_options(shellgraph PRIVATE LINKER:-z,nodelete LINKER:-z,defs
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# A program need call nothing in the library, so the linker must be told to keep it.
target_link_options(shellgraph INTERFACE LINKER:--no-as-needed)
set_target_properties(shellgraph PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# A wheel cannot hold a link, and would get the library twice.
if(NOT SKBUILD)
  set_target_properties(shellgraph PROPERTIES SOVERSION ${PROJECT_VERSION_MAJOR})
endif()
