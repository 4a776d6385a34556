#!/usr/bin/env bash
# How the plugin starts, in ways that need a process of their own.
# usage: start_up.sh host|gpu PROGRAM LIBRARY MPIEXEC, where PROGRAM is start_up.c linked to LIBRARY
set -euo pipefail
# shellcheck source=tests/checks.sh
source "$(dirname "${BASH_SOURCE[0]}")/../checks.sh"
program=$(realpath "$2")
library=$(realpath "$3")
mpiexec=$4
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# expect_output PATTERN COMMAND...
expect_output() {
  local output
  output=$(timeout 60 "${@:2}" -shellgraph_view 2>&1) || fail "${*:2}"$'\n'"$output"
  grep -Eq "$1" <<<"$output" || fail "${*:2} did not print '$1'"$'\n'"$output"
}

if [[ $1 == gpu ]]; then
  nvidia-smi -L >/dev/null 2>&1 || exit 77
  expect_output "solves=1 " "$mpiexec" -n 2 "$program" -late -shellgraph_backend graph
  passed "asking after a scatter exists"
  expect_output "stock solve: CUDA cannot start" "$program" -mat_type shellgraph -device_enable none \
    -da_grid_x 3000000 -pc_type jacobi -ksp_rtol 1e-12
  passed "CUDA that cannot start"
  exit
fi

cd "$work"
for folder in relative "with space" with,comma; do
  mkdir "$folder"
  cp -P "${library%.so*}".so* "$folder"
  LD_LIBRARY_PATH=$folder:${LD_LIBRARY_PATH:-} CASE_DIRECTORY=/ expect_solves 1 "$program"
  passed "the library in '$folder', and a change of directory"
done

expect_solves 1 "$program" -dll_append relative/libshellgraph.so
passed "two copies of the library"

for method in "cg -ksp_norm_type none -ksp_max_it 1" preonly; do
  # shellcheck disable=SC2086 # The method is several words.
  expect_output "backend=" "$mpiexec" -n 2 "$program" -mpi_linear_solver_server -pc_type jacobi -ksp_type $method \
    -mpi_linear_solver_server_use_shared_memory 0 \
    -mpi_linear_solver_server_minimum_count_per_rank 100 -mat_type shellgraph -shellgraph_backend host
done
passed "the linear solver server"
