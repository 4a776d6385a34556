#!/usr/bin/env bash
# Installs a build, and uses shellgraph from an outside project in each supported way.
# usage: ./bootstrap exec tests/install/run.sh BUILD_DIR
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# shellcheck source=tests/checks.sh
source "$root/tests/checks.sh"
[[ $# == 1 && -f $1/libshellgraph.so ]] || fail "usage: ./bootstrap exec $0 BUILD_DIR"
build=$(cd "$1" && pwd)
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -r "$root/tests/install/project" "$work/project"
cd "$work"

# Programs must find the library where it was installed, without the build's help.
LD_LIBRARY_PATH=$(tr : '\n' <<<"${LD_LIBRARY_PATH:-}" | while read -r folder; do
  [[ -f $folder/libshellgraph.so ]] || echo "$folder"
done | paste -sd:)

# check_programs DIR LIBRARY_DIR
check_programs() {
  local loaded
  loaded=$(ldd "$1/solve" | awk '$1 == "libshellgraph.so.0" { print $3 }')
  [[ $loaded -ef $2/libshellgraph.so ]] || fail "$1/solve loads '$loaded', not the library in $2"
  expect_solves 1 "$1/solve" -ksp_type cg -pc_type jacobi
  quietly "$1/counters"
}

# check_exports PREFIX LIBRARY_DIR: the library defines the header's functions and PETSc's entry point, and no more.
check_exports() {
  diff <({
    sed -n 's/^SHELLGRAPH_EXTERN PetscErrorCode \(\w*\)(.*/\1/p' "$1/include/petscshellgraph.h"
    echo PetscDLLibraryRegister_shellgraph
  } | sort) <(nm -D --defined-only --format=just-symbols "$2/libshellgraph.so" | sort) ||
    fail "The header (<) and the library's exports (>) differ"
}

# check_pkg_config LIBRARY_DIR
check_pkg_config() {
  local flags name
  read -ra flags < <(PKG_CONFIG_PATH=$1/pkgconfig:$PKG_CONFIG_PATH pkg-config --cflags --libs shellgraph)
  mkdir -p pkg-config
  for name in solve counters; do
    quietly "$(pkg-config --variable=ccompiler PETSc)" -Wl,--as-needed "project/$name.c" "${flags[@]}" -o "pkg-config/$name"
  done
  check_programs pkg-config "$1"
}

library_dir() { dirname "$(find "$1" -name libshellgraph.so)"; }

quietly cmake --install "$build" --prefix "$work/installed"
quietly cpack --config "$build/CPackConfig.cmake" -B "$work/package"
mkdir unpacked
tar -xf package/shellgraph-*.tar.gz -C unpacked --strip-components=1
diff -r installed unpacked || fail "CPack's archive differs from the installation"
rm -r installed
passed "cmake --install and CPack"

# The unpacked archive is in a place that no build step knew.
libraries=$(library_dir "$work/unpacked")
check_exports unpacked "$libraries"
passed "exported symbols"

(
  unset PETSC_DIR PETSC_ARCH PKG_CONFIG_PATH
  quietly cmake -S project -B found -DCMAKE_PREFIX_PATH="$work/unpacked"
  quietly cmake --build found --parallel "$jobs"
)
check_programs found "$libraries"
passed "find_package"

check_pkg_config "$libraries"
passed "pkg-config"

read -ra petsc < <(pkg-config --cflags --libs PETSc)
quietly "$(pkg-config --variable=ccompiler PETSc)" project/solve.c "${petsc[@]}" -o unlinked
expect_solves 1 ./unlinked -dll_append "$libraries/libshellgraph.so"
passed "-dll_append"

# The rest runs the manual's own commands. They compile the library again, so they leave out CUDA and optimization.
mkdir shellgraph
cp -r "$root"/{CMakeLists.txt,makefile.petsc,cmake,include,src,tools} shellgraph
quietly git -C shellgraph init --initial-branch=main
quietly git -C shellgraph add .
quietly git -C shellgraph -c user.name=test -c user.email=test@example.invalid commit -m "Copy the working tree"
printf 'set(%s CACHE STRING "")\n' "SHELLGRAPH_CUDA OFF" "CMAKE_UNITY_BUILD ON" "CMAKE_CXX_FLAGS_RELEASE -O0" >quick.cmake
export CMAKE_TOOLCHAIN_FILE=$work/quick.cmake
export PETSC_OPTIONS="-shellgraph_backend host"
recorded='backend=host solves=1 stock_solves=0 '

export HOME=$work/home-of-cmake
PATH=$HOME/.local/bin:$PATH
cd shellgraph
run_manual_block "cmake --install"
cd "$work"
cp unlinked app
run_manual_block "shellgraph run" "$recorded"
run_manual_block "-dll_append" "$recorded"
cp project/solve.c app.c
run_manual_block "pkg-config --cflags"
expect_solves 1 ./app
passed "the manual's CMake build, launcher, -dll_append and pkg-config"

export HOME=$work/home-of-make MAKEFLAGS="NVCC= CXXFLAGS=-O0"
cd shellgraph
run_manual_block "makefile.petsc -j"
mkdir -p "$work/made/path/to"
cd "$work/made"
ln -s "$work/shellgraph" path/to
cp ../project/solve.c app.c
run_manual_block "makefile.petsc app"
mv app solve
cp ../project/counters.c .
quietly make -f path/to/shellgraph/makefile.petsc counters
cd "$work"
unset MAKEFLAGS
check_programs made shellgraph/build-make
check_exports home-of-make/.local home-of-make/.local/lib
check_pkg_config "$work/home-of-make/.local/lib"
passed "makefile.petsc"

# build_manual_project DIR TEXT ARG...: a project that is the manual's block with that text.
build_manual_project() {
  mkdir "$1"
  printf '%s\n' "cmake_minimum_required(VERSION 3.24)" "project(app C)" "add_executable(app ../app.c)" >"$1/CMakeLists.txt"
  manual_block "$2" >>"$1/CMakeLists.txt"
  quietly cmake -S "$1" -B "$1/build" "${@:3}"
  quietly cmake --build "$1/build" --parallel "$jobs"
  expect_solves 1 "$1/build/app"
}

build_manual_project finding find_package -DCMAKE_PREFIX_PATH="$work/home-of-cmake/.local"
build_manual_project fetching FetchContent -DSHELLGRAPH_GIT_URL="file://$work/shellgraph"
passed "the manual's find_package and FetchContent"
