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

# The toolkit's installers leave nvcc off the PATH.
find_program(nvcc_found nvcc PATHS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES bin)
if(nvcc_found AND NOT DEFINED ENV{CUDACXX})
  set(ENV{CUDACXX} ${nvcc_found})
endif()
