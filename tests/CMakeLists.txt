find_package(GTest REQUIRED)

# Exit status 77 means that the machine lacks what the test needs.
function(shellgraph_test name ranks)
  add_test(NAME ${name} COMMAND ${MPIEXEC_EXECUTABLE} -n ${ranks} ${ARGN})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600 PROCESSORS ${ranks})
endfunction()

file(GLOB sources CONFIGURE_DEPENDS petsc/*.cpp)
if(PETSC_IS_REAL_DOUBLE AND (SHELLGRAPH_CAPTURES_CALLBACKS OR NOT SHELLGRAPH_HAVE_CUDA))
  list(APPEND sources petsc/shell_test.cu)
endif()
if(PETSC_IS_REAL_DOUBLE AND SHELLGRAPH_CAPTURES_CALLBACKS)
  list(APPEND sources petsc/capture_test.cu)
endif()
shellgraph_program(petsc_tests ${sources})
target_link_libraries(petsc_tests PRIVATE matrix_file GTest::gtest)
