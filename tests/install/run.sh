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

# build_project DIR ARG...
build_project() {
  quietly cmake -S project -B "$@"
  quietly cmake --build "$1" --parallel "$jobs"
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
  build_project found -DCMAKE_PREFIX_PATH="$work/unpacked"
)
check_programs found "$libraries"
passed "find_package"

check_pkg_config "$libraries"
passed "pkg-config"

read -ra petsc < <(pkg-config --cflags --libs PETSc)
quietly "$(pkg-config --variable=ccompiler PETSc)" project/solve.c "${petsc[@]}" -o unlinked
expect_solves 1 ./unlinked -dll_append "$libraries/libshellgraph.so"
passed "-dll_append"

# The last two compile the library again, so they leave out CUDA and optimization.
cp -r project made
quietly make -C made -f "$root/makefile.petsc" -j "$jobs" NVCC= CXXFLAGS=-O0 BUILD_DIR="$work/objects" \
  PREFIX="$work/prefix" solve counters install
check_programs made objects
check_exports prefix prefix/lib
check_pkg_config "$work/prefix/lib"
passed "makefile.petsc"

mkdir repository
cp -r "$root"/{CMakeLists.txt,cmake,include,src,tools} repository
quietly git -C repository init --initial-branch=main
quietly git -C repository add .
quietly git -C repository -c user.name=test -c user.email=test@example.invalid commit -m "Copy the working tree"
build_project fetched -DSHELLGRAPH_GIT_URL="file://$work/repository" -DSHELLGRAPH_CUDA=OFF -DCMAKE_UNITY_BUILD=ON
check_programs fetched fetched/_deps/shellgraph-build
passed "FetchContent"
