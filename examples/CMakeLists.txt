add_library(matrix_file STATIC matrix_file.cpp)
shellgraph_configure(matrix_file)
target_include_directories(matrix_file PUBLIC .)

shellgraph_program(solve_file solve_file.c)
target_link_libraries(solve_file PRIVATE matrix_file)
shellgraph_program(many_solves many_solves.c)

# These are written for real numbers in double precision.
if(PETSC_IS_REAL_DOUBLE)
  shellgraph_program(deblur deblur.c)
endif()
if(PETSC_IS_REAL_DOUBLE AND (SHELLGRAPH_CAPTURES_CALLBACKS OR NOT SHELLGRAPH_HAVE_CUDA))
  shellgraph_program(stencil stencil.cu)
  shellgraph_program(minimize minimize.cu)
  shellgraph_program(jacobian_free jacobian_free.cu)
endif()
if(PETSC_IS_REAL_DOUBLE AND SHELLGRAPH_CAPTURES_CALLBACKS)
  foreach(name capture_operator time_step block_toeplitz)
    shellgraph_program(${name} ${name}.cu)
  endforeach()
endif()

# PETSc's own tutorials, unmodified, from where PETSc is installed.
find_path(PETSC_TUTORIALS ksp/ksp/tutorials/ex2.c NO_DEFAULT_PATH
          PATHS ${PETSC_PREFIX}/share/petsc/examples/src ${PETSC_DIR}/src)
if(PETSC_TUTORIALS)
  foreach(path ksp/ksp/tutorials/ex2 ksp/ksp/tutorials/ex5 ksp/ksp/tutorials/ex34 ksp/ksp/tutorials/ex43
               ksp/ksp/tutorials/ex45 ksp/ksp/tutorials/ex56 ksp/ksp/tutorials/ex79 ksp/ksp/tutorials/bench_kspsolve
               snes/tutorials/ex19 snes/tutorials/ex70)
    get_filename_component(name ${path} NAME)
    add_executable(${name} ${PETSC_TUTORIALS}/${path}.c)
    target_link_libraries(${name} PRIVATE shellgraph::shellgraph)
  endforeach()
  set(folder ${PETSC_TUTORIALS}/ts/tutorials/advection-diffusion-reaction)
  add_executable(ts_ex5 ${folder}/ex5.c ${folder}/reaction_diffusion.c)
  target_link_libraries(ts_ex5 PRIVATE shellgraph::shellgraph)
  add_executable(ex2_unlinked ${PETSC_TUTORIALS}/ksp/ksp/tutorials/ex2.c)
  target_link_libraries(ex2_unlinked PRIVATE shellgraph::petsc)
endif()

get_directory_property(programs BUILDSYSTEM_TARGETS)
add_custom_target(examples)
add_dependencies(examples ${programs})
