#!/usr/bin/env bash
# Tests the host backend against conda-forge's builds of PETSc, with Fortran, SLEPc, petsc4py and FEniCSx, and against a
# debug build in single precision with 64-bit indices, which conda-forge lacks. It also builds the conda recipe, and
# compiles the sources that need CUDA with conda-forge's compiler.
# usage: scripts/test-other-builds.sh [STAGE...]
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=scripts/common.sh
source "$root/scripts/common.sh"
# shellcheck source=tests/checks.sh
source "$root/tests/checks.sh"

stages=(newest fortran slepc python fenicsx complex mismatch oldest debug recipe cuda_sources separate_sources)
declare -A packages=(
  [newest]='petsc=3.26.*=real* openmpi gxx gtest gfortran slepc petsc4py pip setuptools pytest mypy ruff'
  [fenicsx]='fenics-dolfinx=0.11.* petsc=*=real* openmpi gxx pip python-build'
  [complex]='petsc=3.24.5=complex* mpich gxx gtest'
  [oldest]='petsc=3.23.7=real* openmpi gxx gtest'
  [packaging]='rattler-build'
  [compiler]='gxx=15'  # The one that conda-forge pairs with nvcc.
  # Differs from the complex one only in its scalars.
  [real]='petsc=3.24.5=real* mpich gcc'
)
environments=$(cache_dir)/conda
builds=${SHELLGRAPH_BUILD_DIR:-$root/build}-conda
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}  # Counted first, since nproc obeys OMP_NUM_THREADS.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

unset PETSC_ARCH LD_LIBRARY_PATH PYTHONPATH
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
export OMPI_MCA_rmaps_base_oversubscribe=1 OMP_NUM_THREADS=1
system_path=$PATH

# use NAME: makes that environment the current one, and creates it if need be.
use() {
  local prefix=$environments/$1 specs
  if [[ $1 == debug ]]; then
    prefix=$(PATH=$system_path OMP_NUM_THREADS=$jobs "$root/scripts/install-petsc.sh" debug)
  elif [[ $(cat "$prefix/created-from" 2>/dev/null) != "${packages[$1]}" ]]; then
    command -v micromamba >/dev/null || die "This needs micromamba on the PATH, to install PETSc from conda-forge"
    read -ra specs <<<"${packages[$1]}"
    rm -rf "$prefix"
    quietly micromamba create --yes --prefix "$prefix" --override-channels --channel conda-forge "${specs[@]}"
    echo "${packages[$1]}" >"$prefix/created-from"
  fi
  export PATH=$prefix/bin:$system_path PETSC_DIR=$prefix PKG_CONFIG_PATH=$prefix/lib/pkgconfig
  build=$builds/$1
  library=$build/libshellgraph.so
}

# build_target NAME TARGET
build_target() {
  use "$1"
  quietly cmake -S "$root" -B "$build" -DSHELLGRAPH_CUDA=OFF -DCMAKE_PREFIX_PATH="$PETSC_DIR" \
    -DCMAKE_C_COMPILER="$(command -v gcc)" -DCMAKE_CXX_COMPILER="$(command -v g++)" -DCMAKE_CXX_FLAGS_RELEASE=-O0
  quietly cmake --build "$build" --parallel "$jobs" --target "$2"
}

# compile COMPILER SOURCE PROGRAM [ARG...]: a program that knows only PETSc.
compile() {
  quietly "$1" "$(cd "$root/tests" && realpath "$2")" -o "$work/$3" -I"$PETSC_DIR/include" -L"$PETSC_DIR/lib" -Wl,-rpath,"$PETSC_DIR/lib" \
    "${@:4}" -lpetsc -lm
}

# run_suite NAME
run_suite() {
  build_target "$1" petsc_tests
  local tests=("$build/tests/petsc_tests" -shellgraph_backend host --gtest_brief=1)
  quietly in_shards "$jobs" timeout 600 "${tests[@]}" -heap_stride 17
  # Failing each allocation on several ranks is slow, and the main build does it.
  quietly timeout 600 mpiexec -n 2 "${tests[@]}" --gtest_filter='-Faults.Each*'
}

test_newest() { run_suite newest; }
test_debug() { run_suite debug; }
test_oldest() { run_suite oldest; }
test_complex() { run_suite complex; }

test_fortran() {
  build_target newest shellgraph
  compile mpifort other_builds/solve.F90 loading
  compile mpifort other_builds/solve.F90 linked -Wl,--no-as-needed "$library" -Wl,-rpath,"$build"
  compile mpifort other_builds/kernel.F90 kernel -I"$root/include" -J"$work" "$library" -Wl,-rpath,"$build"
  manual_block "program app" >"$work/manual.F90" # It needs CUDA to run.
  compile mpifort "$work/manual.F90" manual -I"$root/include" -J"$work" "$library"
  for ranks in 1 2; do
    quietly mpiexec -n "$ranks" "$work/kernel" -shellgraph_backend host
    expect_solves 1 mpiexec -n "$ranks" "$work/loading" -dll_append "$library"
    expect_solves 1 mpiexec -n "$ranks" "$work/linked"
  done
}

# expect_same_result LAUNCHER RANKS PROGRAM [ARG...]
expect_same_result() { quietly python "$root/tests/programs/same_result.py" "$1" host "${@:2}"; }

test_slepc() {
  build_target newest shellgraph
  compile mpicc other_builds/eigenvalue.c eigenvalue -lslepc
  for ranks in 1 2; do
    expect_same_result "$build/shellgraph" "$ranks" "$work/eigenvalue" -st_type sinvert -st_ksp_type cg \
      -st_pc_type jacobi -st_ksp_rtol 1e-12 -st_ksp_converged_reason
    expect_same_result "$build/shellgraph" "$ranks" "$work/eigenvalue" -st_type sinvert -st_ksp_converged_reason \
      -shellgraph_direct 1
  done
}

test_python() {
  build_target newest shellgraph
  cp -r "$root/python" "$work/python"
  (
    cd "$work/python"
    quietly ruff check
    quietly ruff format --check
    quietly mypy
    quietly python -m pip install --no-index --no-build-isolation --no-deps --target "$work/site" .
    export PYTHONPATH=$work/site SHELLGRAPH_LIB=$library
    quietly pytest
    quietly python "$root/tests/programs/manual.py" "$build" "$root/docs/python.md"
    quietly mpiexec -n 2 pytest -p no:cacheprovider tests/test_api.py tests/test_capture.py
  )
}

# Installs a source package with pip, as a user would, into a layer over the environment. That includes CUDA, from
# NVIDIA's packages unless the machine's nvcc suits conda's compiler. It is compiled as quickly as can be.
test_fenicsx() {
  local program view
  use fenicsx
  quietly python -m build --sdist --outdir "$work/dist" "$root"
  quietly python -m venv --system-site-packages "$work/venv"
  (
    unset PETSC_DIR PKG_CONFIG_PATH SHELLGRAPH_LIB
    export PATH=$work/venv/bin:$PATH XDG_CACHE_HOME=$work/cache PYTHONDONTWRITEBYTECODE=1
    tar -xf "$work"/dist/shellgraph-*.tar.gz -C "$work/dist" --strip-components=1
    cd "$work/dist"
    CUDAARCHS=90-virtual CMAKE_ARGS="-DCMAKE_CXX_FLAGS_RELEASE=-O0 -DCMAKE_CUDA_FLAGS_RELEASE=-Ofc=max" \
      CMAKE_BUILD_PARALLEL_LEVEL=$jobs run_manual_block "pip install ."
    quietly python -c "import shellgraph; assert shellgraph.counters().solves == 0"
    view=$(CUDA_VISIBLE_DEVICES='' shellgraph check) || true
    [[ $view == *"no GPU was found"*"gives the right answer"* ]] || fail "shellgraph check"$'\n'"$view"
    for program in poisson elasticity stokes allen_cahn; do
      for ranks in 1 2; do
        expect_same_result shellgraph "$ranks" python "$root/examples/fenicsx/$program.py"
      done
    done
    # Another multigrid takes other numbers of iterations, so only the solutions are compared.
    for ranks in 1 2; do
      view=$(shellgraph compare --backend host --multigrid --view mpiexec -n "$ranks" \
        python "$root/examples/fenicsx/heat.py" 2>&1) || fail "$view"
      [[ $view == *" solves=5 stock_solves=0 "*" host_steps=0"*"PC hypre: recorded"*mg_levels_1_*"the solves agree"* ]] ||
        fail "BoomerAMG was not replaced on $ranks ranks"$'\n'"$view"
    done
    for program in poisson stokes cahn_hilliard; do
      for ranks in 1 2; do
        expect_same_result shellgraph "$ranks" python "$root/examples/fenicsx/$program.py" -mumps -shellgraph_direct 1
      done
    done
  )
}

# rattler-build also installs the package that it has built, and runs the recipe's tests.
test_recipe() {
  use packaging
  (
    unset PETSC_DIR PKG_CONFIG_PATH SHELLGRAPH_LIB
    cd "$root"
    SHELLGRAPH_CMAKE_ARGS=-DCMAKE_CXX_FLAGS_RELEASE=-O0 CONDA_BLD_PATH=$work/packages CPU_COUNT=$jobs \
      run_manual_block "rattler-build build"
  )
  compgen -G "$work/packages/*/shellgraph-*.conda" >/dev/null || fail "The recipe has built no package"
}

# check_each_source: reads the files that are named on standard input, each on its own, which shows a missing #include.
check_each_source() {
  local petsc includes
  command -v nvcc >/dev/null || { say "Without nvcc, the sources are not checked one by one"; return; }
  petsc=$(PATH=$system_path OMP_NUM_THREADS=$jobs "$root/scripts/install-petsc.sh")
  read -ra includes <<<"$(PATH=$system_path mpicc -show | grep -oE -- '-I\S+' | tr '\n' ' ')"
  includes+=("-I$petsc/include" "-I$(cuda_root)/include" "-I$(cuda_root)/include/cccl")
  use compiler
  xargs -d '\n' -n 1 -P "$jobs" g++ -std=c++17 -fsyntax-only -Wall -Wextra -Werror -I"$root/src" -I"$root/include" \
    "${includes[@]/#-I/-isystem}" -DSHELLGRAPH_HAVE_CUDA -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX -x c++
}

# The other stages have no CUDA, and so leave these files out.
test_cuda_sources() {
  check_each_source < <(find "$root/src" -path "$root/src/*/cuda/*.cpp" &&
    grep -rlE --include='*.cpp' '^#if.*SHELLGRAPH_' "$root/src")
}

test_separate_sources() {
  check_each_source < <(find "$root/src" -name '*.cpp' -o -name '*.cu' -not -path "$root/src/*/cuda/*")
}

# expect_refusal NAME OTHER MESSAGE: given the plugin built for OTHER, that PETSc stops with the message, not a signal.
expect_refusal() {
  local output status=0
  use "$1"
  compile mpicc install/project/solve.c solve
  output=$("$work/solve" -dll_append "$builds/$2/libshellgraph.so" -mat_type shellgraph 2>&1) || status=$?
  [[ $status -gt 0 && $status -lt 128 && $output == *"$3"* && $output != *[Ss]ignal* ]] ||
    fail "The $1 PETSc did not refuse the plugin for the $2 one with '$3' (status $status)"$'\n'"$output"
}

test_mismatch() {
  build_target newest shellgraph
  build_target complex shellgraph
  expect_refusal real complex "another scalar type"
  expect_refusal oldest newest "built for PETSc 3.26, not 3.23"
  expect_refusal newest complex "another MPI"
  expect_refusal complex newest "another MPI"
  # Python keeps its PETSc's symbols private, so the plugin meets a second PETSc of its own.
  local output
  use fenicsx
  output=$(PETSC_OPTIONS="-dll_prepend $builds/newest/libshellgraph.so" python -c 'import petsc4py.PETSc' 2>&1) || true
  [[ $output == *"built for PETSc 3.26"* && $output != *MPI_ERR* ]] ||
    fail "petsc4py did not refuse the plugin for another PETSc"$'\n'"$output"
}

(($# > 0)) || set -- "${stages[@]}"
for stage; do
  [[ " ${stages[*]} " == *" $stage "* ]] || die "There is no stage '$stage'. The stages are: ${stages[*]}"
done
for stage; do
  "test_$stage"
  passed "$stage"
done
