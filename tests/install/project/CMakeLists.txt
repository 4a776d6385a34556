# A user's project.
cmake_minimum_required(VERSION 3.24)
project(app LANGUAGES C)
find_package(shellgraph 0.1 REQUIRED)

foreach(name solve counters)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE shellgraph::shellgraph)
endforeach()
