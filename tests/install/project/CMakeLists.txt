# A user's project. It fetches shellgraph if SHELLGRAPH_GIT_URL is set, and otherwise finds an installed one.
cmake_minimum_required(VERSION 3.24)
project(app LANGUAGES C)

if(SHELLGRAPH_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(shellgraph GIT_REPOSITORY ${SHELLGRAPH_GIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(shellgraph)
else()
  find_package(shellgraph 0.1 REQUIRED)
endif()

foreach(name solve counters)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE shellgraph::shellgraph)
endforeach()
