#!/usr/bin/env bash
# Takes the figures of the README and of docs/performance.md. Without a GPU, it only tries the programs on small sizes.
# usage: run.sh PROGRAM_DIRECTORY RESULT_DIRECTORY [TUTORIAL_DIRECTORY]
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
programs=$1
results=$2
tutorials=${3:-$programs/../examples}
mkdir -p "$results"
: >"$results/results.jsonl"
: >"$results/memory.jsonl"

has_gpu=true sizes=22,46,100 backend=graph
nvidia-smi --query-gpu=name,driver_version --format=csv,noheader 2>/dev/null || has_gpu=false sizes=22 backend=host
{
  "$programs/bench_solve" -json "$results/results.jsonl" -sizes $sizes -backends ${backend/graph/auto} \
    -cases cg:jacobi,bcgs:jacobi,gmres:jacobi,cg:gamg,gmres:ilu
  # GMRES's basis is whole after 31 iterations.
  "$programs/bench_solve" -json "$results/memory.jsonl" -sizes ${sizes##*,} -backends $backend -host_objects -repeats 1 \
    -cases cg:jacobi,gmres:jacobi,gmres:ilu,cg:gamg -ksp_max_it 31 -shellgraph_cache_limit 0
  "$programs/bench_first_solve" -sizes $sizes
  if $has_gpu && [[ -x $programs/bench_assembly ]]; then
    "$programs/bench_many_solves"
    "$programs/bench_assembly"
  fi
  if $has_gpu; then python3 "$here/peers.py" 22 46 100 >>"$results/results.jsonl"; fi
  python3 "$here/tables.py" "$results/results.jsonl" "$results/memory.jsonl"
  if $has_gpu && [[ -x $tutorials/ex19 ]]; then python3 "$here/programs.py" "$tutorials" "$results/programs.svg"; fi
} | tee "$results/table.txt"
python3 "$here/plot.py" "$results/results.jsonl" >"$results/cg.svg"
echo "The tables, the JSON and the plots are in $results"
