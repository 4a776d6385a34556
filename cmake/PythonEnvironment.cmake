# Under pip, the library is built for the PETSc of the environment's petsc4py.
find_package(Python REQUIRED COMPONENTS Interpreter)
# pip's isolated build hides the installed packages with these two variables. Otherwise PYTHONPATH is the user's own.
if("$ENV{PYTHONPATH}" MATCHES "pip-build-env")
  set(reveal_environment --unset=PYTHONPATH --unset=PYTHONNOUSERSITE)
endif()
execute_process(
  COMMAND ${CMAKE_COMMAND} -E env ${reveal_environment} ${Python_EXECUTABLE} -c
          "import petsc4py; c = petsc4py.get_config(); print(c['PETSC_DIR'], c['PETSC_ARCH'], sep=';', end='')"
  OUTPUT_VARIABLE place ERROR_VARIABLE problem RESULT_VARIABLE status)
if(NOT status EQUAL 0)
  message(FATAL_ERROR "shellgraph is built for the PETSc of petsc4py, so install petsc4py first. If it is on "
                      "PYTHONPATH, or the installer is not pip, turn build isolation off.\n${problem}")
endif()
list(GET place 0 PETSC_DIR)
list(GET place 1 PETSC_ARCH)
list(APPEND CMAKE_PREFIX_PATH ${PETSC_DIR})

execute_process(COMMAND ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/packaging/pip/cuda_packages.py ${CMAKE_CXX_COMPILER}
                OUTPUT_VARIABLE nvcc ERROR_VARIABLE problem RESULT_VARIABLE status OUTPUT_STRIP_TRAILING_WHITESPACE)
if(SHELLGRAPH_CUDA AND NOT status EQUAL 0)
  message(FATAL_ERROR ${problem})
elseif(NOT nvcc)
  set(SHELLGRAPH_CUDA OFF)
endif()
if(NOT SHELLGRAPH_CUDA)
  return()
endif()
set(CMAKE_CUDA_COMPILER ${nvcc} CACHE FILEPATH "")
if(NOT DEFINED ENV{CUDAHOSTCXX})
  set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER} CACHE FILEPATH "")
endif()
# NVIDIA's Python packages have the runtime only under its versioned name, which CMake does not look for.
cmake_path(GET nvcc PARENT_PATH folder)
file(GLOB runtime ${folder}/../lib/libcudart.so.[0-9][0-9])
if(runtime AND NOT EXISTS ${folder}/../lib/libcudart.so)
  set(CUDA_CUDART ${runtime} CACHE FILEPATH "")
endif()
