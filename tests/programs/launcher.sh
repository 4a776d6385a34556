#!/usr/bin/env bash
# usage: launcher.sh LAUNCHER PROGRAM MPIEXEC, where the program is PETSc's ex2 and is not linked to the plugin
set -euo pipefail
# shellcheck source=tests/checks.sh
source "$(dirname "${BASH_SOURCE[0]}")/../checks.sh"
launcher=$1 program=$2 mpiexec=$3
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# expect_output STATUS PATTERN COMMAND...: exactly one line matches.
expect_output() {
  local output status=0
  output=$("${@:3}" 2>&1) || status=$?
  [[ $status == "$1" && $(grep -Ec -- "$2" <<<"$output") == 1 ]] ||
    fail "${*:3} gave status $status, and not $1 and one line '$2'"$'\n'"$output"
}

recorded='^shellgraph: backend=host solves=1 stock_solves=0 '
host=(-shellgraph_backend host -shellgraph_view)
expect_output 0 "$recorded" "$mpiexec" -n 2 "$launcher" run "$program" "${host[@]}"
PETSC_OPTIONS=${host[*]} expect_output 0 "$recorded" "$launcher" run "$program"
expect_output 0 "$recorded" "$launcher" run "$program" "${host[@]}" -dll_append "$("$launcher" library)"
expect_output 0 '^shellgraph: backend=stock solves=0 stock_solves=0 ' "$launcher" run "$program" -mat_shellgraph 0 -shellgraph_view

mkdir "$work/a b,c"
cp -L "$launcher" "$(dirname "$("$launcher" library)")"/libshellgraph{,_loader}.so "$work/a b,c"
expect_output 0 "$recorded" "$work/a b,c/shellgraph" run "$program" "${host[@]}"
rm "$work/a b,c/libshellgraph.so"
expect_output 2 'there is no .*libshellgraph.so' "$work/a b,c/shellgraph" run "$program"
expect_output 2 'run needs a program' "$launcher" run
expect_output 2 '^usage' "$launcher" start
expect_output 7 '^done$' "$launcher" run sh -c 'echo done; exit 7'
expect_output 0 '^shellgraph [0-9]+\.[0-9]+\.[0-9]+$' "$launcher" --version
expect_output 0 '^usage' "$launcher" run --help
passed "run"

show=(printenv PETSC_OPTIONS)
expect_output 0 "$recorded" "$mpiexec" -n 2 "$launcher" run --view --backend host "$program"
expect_output 0 "$recorded" "$launcher" run "${host[@]}" "$program"
PETSC_OPTIONS='-shellgraph_backend none' expect_output 0 "$recorded" "$launcher" run --backend=host --view -- "$program"
expect_output 0 ' -shellgraph_resident 0 -shellgraph_strict +-pc_gamg_type shellgraph -shellgraph_cache_limit 2GB$' \
  "$launcher" run -shellgraph_resident 0 --strict -pc_gamg_type shellgraph --cache-limit 2GB "${show[@]}"
odd="$work/a  b;\$(date) -x *'"
expect_output 0 . "$launcher" run --backend host --json="$odd.json" --view ":$odd" "$program"
expect_output 0 . "$launcher" run --backend host -shellgraph_view "ascii:$odd::append" "$program"
expect_output 0 '"solves": 1, ' cat "$odd.json"
expect_output 0 '^2$' grep -Ec "$recorded" "$odd"
expect_output 0 "$recorded" "$launcher" run --backend host --view ::ascii_info "$program"
expect_output 0 '^Norm of error' "$launcher" run --backend host --view false "$program"
expect_output 2 'there is no option -shellgraph_vie;' "$launcher" run --vie "$program"
expect_output 2 'there is no option -n;' "$launcher" run -n 2 "$program"
expect_output 2 'would misread' "$launcher" run '--json=a" -ksp_view "b' "$program"
expect_output 2 'run needs a program' "$launcher" run --view
expect_output 0 "^shellgraph: of the run's [0-9.]+ s, solvers took [0-9]+% and matrix assembly [0-9]+%; .* PETSc took 0%$" \
  "$launcher" run --backend host --view "$program"
expect_output 0 '^shellgraph: solver without a prefix \(gmres, jacobi, 56 rows\): 1 recorded' \
  "$launcher" run --backend host --view -pc_type jacobi "$program"
expect_output 0 "$recorded" "$launcher" run --backend host --view --replace lgmres:gmres "$program" -ksp_type lgmres
for size in 1KB 1.5kib 1e-6GB 900; do
  expect_output 0 'no solve was recorded: .*Out of memory' "$launcher" run --backend host --memory-limit $size "$program"
done
expect_output 0 "$recorded" "$launcher" run --backend host --view --memory-limit 2GB --cache-limit=0.5MiB "$program"
passed "options"

agreed='^shellgraph: the solves agree: 1 in each run, with ([1-9][0-9]*) and \1 iterations'
expect_output 0 "$agreed" "$launcher" compare --backend host --strict --json "$work/compared.json" "$mpiexec" -n 2 "$program"
expect_output 0 '"counters": ."solves": 1, ' cat "$work/compared.json"
expect_output 0 '^shellgraph: in solvers( +[0-9]+\.[0-9]+){3}$' "$launcher" compare --backend host "$program" -pc_type gamg
expect_output 0 '^shellgraph: backend=host solves=0 stock_solves=0 ' "$launcher" compare "$program" "${host[@]}"
expect_output 1 'the solves differ: solve 1 failed in one run only' "$launcher" compare --backend host -ksp_max_it 1 "$program"
expect_output 1 'the solves differ: solution 1 has the norm' "$launcher" compare --backend host -ksp_rtol 0.5 "$program"
# The server's shared memory has fixed keys, so what another job has left behind would break it.
expect_output 0 'the solves agree' "$launcher" compare --backend host "$mpiexec" -n 2 "$program" \
  -mpi_linear_solver_server -mpi_linear_solver_server_minimum_count_per_rank 5 \
  -mpi_linear_solver_server_use_shared_memory 0
expect_output 7 'the run without the plugin failed with status 7' "$launcher" compare sh -c 'exit 7'
expect_output 2 'did not start PETSc' "$launcher" compare true
OMPI_COMM_WORLD_SIZE=2 expect_output 2 'so it goes first' "$launcher" compare "$program"
passed "compare"

expect_output 0 '^shellgraph: no solve was recorded: KSP lgmres: this method is not recorded$' \
  "$mpiexec" -n 2 "$launcher" run "$program" -shellgraph_backend host -ksp_type lgmres
expect_output 0 'no solve was recorded: the program made no solve' \
  "$launcher" run "$program" -shellgraph_backend host -ksp_shellgraph 0
expect_output 0 . "$launcher" run "$program" -shellgraph_backend host
expect_output 0 '^shellgraph: compared KSP gmres: gain [0-9.]+; .* differ by [0-9.]+e[-+][01][0-9]$' \
  "$mpiexec" -n 2 "$launcher" run "$program" -shellgraph_backend host -shellgraph_compare
passed "messages"

export CUDA_VISIBLE_DEVICES=
expect_output 1 '^MEND GPU: ' "$mpiexec" -n 2 "$launcher" check
expect_output 1 '^ok   Transport auto: takes peer\+mpi; a halo exchange takes [0-9.]+ us, and a sum' \
  "$mpiexec" -n 3 "$launcher" check -shellgraph_ranks_per_node 2
expect_output 1 '^ok   Transport nccl: not available: .* needs the graph or the stream backend' "$mpiexec" -n 2 "$launcher" check
expect_output 1 '^ok   Teams: 3 ranks share 2 owners; the hand-over moves [0-9.]* GB/s' \
  "$mpiexec" -n 3 "$launcher" check -shellgraph_ranks_per_gpu 2
expect_output 1 '^ok   Solve: .* host gives the right answer' "$launcher" check
PMI_SIZE=4 expect_output 1 'use the mpiexec of the MPI' "$launcher" check
passed "check"
