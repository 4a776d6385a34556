cmake_minimum_required(VERSION 3.24)
project(shellgraph VERSION 0.1.0 DESCRIPTION "PETSc solves and matrix-free operators as CUDA graphs" LANGUAGES C CXX)

option(SHELLGRAPH_CUDA "Build the graph and stream backends if there is a CUDA compiler" ON)
option(SHELLGRAPH_PROGRAMS "Build the examples, tests and benchmark" ${PROJECT_IS_TOP_LEVEL})
option(SHELLGRAPH_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

add_subdirectory(src)
include(cmake/Install.cmake)

if(SHELLGRAPH_PROGRAMS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(bench)
  add_subdirectory(tests)
endif()
