#!/usr/bin/env bash
# usage: demo.sh BUILD_DIRECTORY, in the environment that bootstrap sets.
set -euo pipefail
cd "$1"

show() {
  printf '\n$ %s\n' "$*"
  "$@"
}

backend=()
if ! nvidia-smi -L >/dev/null 2>&1 || [[ $(ldd libshellgraph.so) != *libcudart* ]]; then
  echo "No GPU can be used here, so this demo runs on the host backend: the same recorded programs on the CPU, with no speed-up."
  backend=(-shellgraph_backend host)
fi

if [[ -x examples/ex2 ]]; then
  echo "PETSc's tutorial ex2, unmodified, without and with the option (without -shellgraph_strict, so small a solve is left to PETSc):"
  problem=(-m 100 -n 100 -ksp_type cg -pc_type jacobi)
  show mpiexec -n 2 examples/ex2 "${problem[@]}"
  show mpiexec -n 2 examples/ex2 "${problem[@]}" -mat_type shellgraph -shellgraph_view -shellgraph_strict "${backend[@]}"
fi
if [[ -x examples/stencil ]]; then show mpiexec -n 2 examples/stencil -shellgraph_view "${backend[@]}"; fi
if ((${#backend[@]} == 0)) && [[ -x examples/capture_operator ]]; then show examples/capture_operator; fi
if [[ -x bench/bench_solve ]]; then show bench/bench_solve -sizes 22,46 -cases cg:jacobi,cg:gamg; fi
